import pytest
from PIL import Image
from skimage import data

from generation.contract import ModelUnavailable
from generation.revisions import resolve
from generation.scorers.judge import Judge


@pytest.fixture(scope="session")
def hub():
    """Returns a hub id, or skips the test if the hub is out of reach. A name unknown to the hub is a failure."""

    def available(model):
        try:
            resolve(model)
        except ModelUnavailable as error:
            if getattr(getattr(error.__cause__, "response", None), "status_code", None) in (401, 404):
                raise
            pytest.skip(f"the Hugging Face Hub cannot be reached for {model}")
        return model

    return available


@pytest.fixture(scope="module")
def judge():
    return Judge()


@pytest.fixture(scope="session")
def photos():
    return [Image.fromarray(pixels) for pixels in (data.astronaut(), data.coffee(), data.chelsea(), data.rocket())]
