import shutil
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from analysis.errors import InputError
from study.inputs.diverse import fetch
from study.inputs.prompts import read_prompts


@pytest.fixture
def served(tmp_path, monkeypatch):
    """An empty folder and the address at which it is served."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (folder := tmp_path / "served").mkdir()
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_fetching_gives_the_same_pool_as_the_files_on_disk(real_data, served, tmp_path):
    folder, url = served
    shutil.copytree(real_data / "diverse-1k", folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    folder.chmod(0o700)
    rows = fetch(tmp_path / "cache", url)
    assert len(rows) == 1011
    assert sum(len(row.questions) for row in rows) == 7397
    assert list(Counter(row.category for row in rows).values()) == [38] * 9 + [36, 127, 125, 381]
    assert rows == read_prompts(folder / "1k_prompts.json", questions=folder / "1k_qa.json").rows
    shutil.rmtree(folder)
    assert fetch(tmp_path / "cache", url) == rows


def test_a_changed_file_is_refused_and_not_kept(served, tmp_path):
    folder, url = served
    (folder / "1k_prompts.json").write_text('{"1": "a cat"}')
    with pytest.raises(InputError, match="SHA-256"):
        fetch(tmp_path / "cache", url)
    assert not (tmp_path / "cache").exists()
    assert read_prompts(folder / "1k_prompts.json").rows[0].category == ""


def test_a_failed_download_says_what_to_do(served, tmp_path):
    with pytest.raises(InputError, match=r"could not be downloaded.*prompts import"):
        fetch(tmp_path / "cache", served[1])
