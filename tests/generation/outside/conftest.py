import io

import pytest
from PIL import Image, UnidentifiedImageError

from generation import recipes, registry
from generation.contract import Prompt
from generation.outside.request import Request


def decode(data, name):
    try:
        return Image.open(io.BytesIO(data)).convert("RGB")
    except UnidentifiedImageError:
        raise ValueError(f"{name} is not an image.") from None


@pytest.fixture
def start(tmp_path):
    """Returns a function that draws texts with one generator, and gives its outcomes one by one."""
    started = []

    def start(kind, **settings):
        plugin = registry.method(kind)
        generator = plugin.load()(plugin.settings(**settings), decode, tmp_path / "receipts")
        started.append(generator)

        def draw(*texts, photo=None, check=lambda: None):
            planned = [recipes.plan(kind, settings, Prompt(text, reference=photo, id="p1")) for text in texts]
            return generator.draw([Request(str(n), one, n, photo) for n, one in enumerate(planned)], check)

        return draw

    yield start
    for generator in started:
        generator.close()
