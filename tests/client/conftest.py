import pytest

from tests.support.api import served


@pytest.fixture(scope="package")
def server(tmp_path_factory, pytestconfig):
    with served(tmp_path_factory.mktemp("site"), pytestconfig) as site:
        yield site
