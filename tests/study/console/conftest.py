import pytest

from tests.support.console import Researcher


@pytest.fixture
def researcher(db):
    """Makes people with accounts, each logged in with a browser of their own."""
    return Researcher


@pytest.fixture
def ada(researcher):
    return researcher("ada")


@pytest.fixture
def own_study(make_study, ada):
    """Like make_study, but the study and its pool are ada's."""
    from study.actions import sharing

    def make(owner=ada, **keys):
        study = make_study(**keys)
        sharing.take_ownership(study, owner.user)
        study.pool.owner = owner.user
        study.pool.save()
        return study

    return make
