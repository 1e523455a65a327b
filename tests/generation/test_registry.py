import re
import sys
import tomllib
from pathlib import Path

import pytest

from generation import recipes, registry
from generation.contract import GenerationError, Prompt

PAGES = Path(__file__).parents[2] / "docs"
DOCS = (PAGES / "methods.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("kind", registry.METHODS)
def test_every_setting_is_described_and_documented(kind):
    page = (PAGES / "generators.md").read_text(encoding="utf-8") if kind in registry.OUTSIDE else DOCS
    for name, field in registry.METHODS[kind].settings.model_fields.items():
        assert field.description
        assert f"`{name}`" in page


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay out the package from the docs as pip would, with the given entry points or its own."""
    files = dict(re.findall(r"```\w+\n# (\S+)\n(.*?)```", DOCS, re.DOTALL))
    documented = tomllib.loads(files.pop("pyproject.toml"))["project"]["entry-points"]["diptych.methods"]

    def install(entries=documented):
        lines = "".join(f"{name} = {value}\n" for name, value in entries.items())
        files["opening-1.dist-info/METADATA"] = "Name: opening\nVersion: 1\n"
        files["opening-1.dist-info/entry_points.txt"] = f"[diptych.methods]\n{lines}"
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        monkeypatch.syspath_prepend(tmp_path)
        registry.installed.cache_clear()

    yield install
    registry.installed.cache_clear()
    for name in [name for name in sys.modules if name.startswith("styled")]:
        del sys.modules[name]


def test_the_method_in_the_docs_works_through_its_entry_point(install, sd14, draw, gap):
    install()
    ours = draw("styled", sd14, "a dog", style="green", strength=2).image
    parts = {"parts": ["a dog", {"text": "green", "weight": 2}]}
    assert gap(ours, draw("composable", sd14, "a dog", overrides=parts, scheduler="checkpoint").image) <= 1
    assert gap(ours, draw("sample", sd14, "a dog").image) > 5


def test_editing_a_plugin_changes_its_recipes(install, tmp_path):
    install()
    arguments = "styled", {"model": "diptych/shapes", "style": "green"}, Prompt("a dog")
    before = recipes.plan(*arguments)
    with (tmp_path / "styled" / "method.py").open("a") as file:
        file.write("SCALE = 2\n")
    recipes._source_hash.cache_clear()  # As when the worker restarts, which is when the edit takes effect.
    assert recipes.plan(*arguments) != before


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"sample": "styled:PLUGIN"}, "registered twice"),
        ({"mine": "absent:PLUGIN"}, "cannot be imported"),
        ({"mine": "styled:Settings"}, "is not a generation.registry.Plugin"),
    ],
)
def test_a_faulty_plugin_is_named(install, entries, message):
    install(entries)
    with pytest.raises(GenerationError, match=message):
        registry.methods()
