import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets that checks on real input read."""
    if not os.environ.get("DIPTYCH_TEST_DATA"):
        pytest.skip("DIPTYCH_TEST_DATA does not name a folder of real data")
    return Path(os.environ["DIPTYCH_TEST_DATA"]).resolve()
