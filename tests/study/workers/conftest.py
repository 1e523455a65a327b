"""Django is set up only after this file is read, so its fixtures import what needs it."""

import pytest

from study.common.actor import Actor, Via, acting
from tests.support.drawing import write_drawn_study


@pytest.fixture
def runner(db):
    from study.workers.runner import Runner

    runner = Runner(light=False)
    yield runner
    runner.state.release()


@pytest.fixture
def apply(db, tmp_path):
    from study.actions import applying
    from study.config import studyfile

    def apply(methods, **keys):
        with acting(Actor(Via.COMMAND)):
            return applying.apply(studyfile.read(write_drawn_study(tmp_path, methods, **keys))).study

    return apply


@pytest.fixture
def generate(runner):
    from study.actions import queueing

    def run(study, queue=queueing.queue_generation):
        queue(study)
        while runner.run_batch():
            pass
        return study

    return run
