import pytest


@pytest.fixture
def media(settings, tmp_path):
    """A storage of this test's own."""
    folder = tmp_path / "media"
    settings.STORAGES = settings.STORAGES | {
        "default": settings.STORAGES["default"] | {"OPTIONS": {"location": folder}}
    }
    return folder
