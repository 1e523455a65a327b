from itertools import count

import pytest

from study.publish.exports import export


@pytest.fixture
def exported(tmp_path):
    """Export a study to a new path, and return that."""
    numbers = count()

    def run(study, format, suffix=""):
        out = tmp_path / f"export-{next(numbers)}{suffix or {'csv': '.csv', 'jsonl': '.jsonl'}.get(format, '')}"
        export(study, format, out)
        return out

    return run


@pytest.fixture
def load_dataset(tmp_path, monkeypatch):
    import datasets

    # Otherwise every load is counted by a request to the Hub.
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    return lambda path, *name, **options: datasets.load_dataset(
        str(path), *name, cache_dir=str(tmp_path / "cache"), **options
    )
