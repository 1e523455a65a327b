import pytest
from PIL import Image
from skimage import data

from generation.scorers.judge import Judge


@pytest.fixture(scope="module")
def judge():
    return Judge()


@pytest.fixture(scope="session")
def photos():
    return [Image.fromarray(pixels) for pixels in (data.astronaut(), data.coffee(), data.chelsea(), data.rocket())]
