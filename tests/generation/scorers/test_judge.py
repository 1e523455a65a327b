import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from PIL import Image

from generation import registry
from generation.contract import GenerationError, ModelUnavailable, Prompt, Scored
from generation.scorers import catalog, pixels
from generation.scorers.judge import Judge

ROOT = Path(__file__).parents[3]
DOCS = ROOT / "docs" / "scorers.md"
BLACK = Image.new("RGB", (64, 64))


def greys(count):
    return [(Prompt("", reference=BLACK), Image.new("L", (64, 64), level + 1)) for level in range(count)]


def test_the_light_modules_do_not_import_torch():
    code = (
        "import sys, generation.scorers.catalog, generation.scorers.tifa_types, generation.scorers.judge, "
        "generation.questions; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_every_setting_is_described_and_documented():
    kinds = [plugin.settings for plugin in catalog.SCORERS.values()] + [catalog.FidSettings, catalog.WriterSettings]
    for kind in kinds:
        for name, field in kind.model_fields.items():
            assert field.description and f"`{name}`" in DOCS.read_text()
            assert not isinstance(field.default, str) or field.default in DOCS.read_text()


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("tifa", {}, "has no TIFA questions"),
        ("ssim", {}, "has no reference photo"),
        ("lpips", {}, "has no reference photo"),
        ("tiffa", {}, 'no scorer "tiffa". The scorers are tifa, '),
        ("clip", {"modle": "x"}, "modle: Extra inputs"),
    ],
)
def test_a_mistake_is_named_before_any_model_loads(judge, name, settings, message):
    with pytest.raises(GenerationError, match=message):
        judge.score(name, settings, [(Prompt("a cat"), BLACK)])


@pytest.mark.parametrize("name", ["tifa", "image-reward", "clip"])
def test_a_folder_without_a_model_is_unavailable(judge, name, tmp_path):
    settings = {key: str(tmp_path) for key in catalog.SCORERS[name].settings.model_fields if key.endswith("model")}
    prompt = Prompt("a cat", [{"question": "a cat?", "choices": ["yes", "no"], "answer": "yes"}])
    with pytest.raises(ModelUnavailable, match=re.escape(str(tmp_path))):
        judge.score(name, settings, [(prompt, BLACK)])


def test_a_scorer_is_made_once_for_equal_settings(monkeypatch):
    made, make, judge = [], pixels.Psnr.__init__, Judge()
    monkeypatch.setattr(
        pixels.Psnr, "__init__", lambda self, settings: made.append(settings.size) or make(self, settings)
    )
    for settings in ({}, {"size": 256}, {"size": 64}, {}):
        judge.score("psnr", settings, greys(1))
    assert made == [256, 64]


def test_running_out_of_memory_halves_the_batch_and_loses_nothing(monkeypatch):
    expected, score, room = Judge().score("psnr", {}, greys(21)), pixels.Psnr.score, 5

    def cramped(self, items):
        if len(items) > room:
            raise RuntimeError("CUDA out of memory")
        return score(self, items)

    monkeypatch.setattr(pixels.Psnr, "score", cramped)
    assert Judge().score("psnr", {}, greys(21)) == expected
    room = 0
    with pytest.raises(GenerationError, match="not enough memory"):
        Judge().score("psnr", {}, greys(21))


@pytest.mark.parametrize(
    ("scores", "message"), [([Scored(float("nan"))], "not a finite number"), ([], "0 scores for 1 images")]
)
def test_an_unusable_result_is_an_error(judge, monkeypatch, scores, message):
    monkeypatch.setattr(pixels.Psnr, "score", lambda self, items: scores)
    with pytest.raises(GenerationError, match=message):
        judge.score("psnr", {}, greys(1))


def test_the_documented_plugin_works_from_another_package(tmp_path, monkeypatch, request):
    section = DOCS.read_text().partition("## Add a scorer")[2]
    (tmp_path / "brightness.py").write_text(re.search("```python\n(.*?)```", section, re.S)[1])
    [(group, points)] = tomllib.loads(re.search("```toml\n(.*?)```", section, re.S)[1])["project"][
        "entry-points"
    ].items()
    info = tmp_path / "brightness-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: brightness\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in points.items()))
    monkeypatch.syspath_prepend(tmp_path)
    registry.installed.cache_clear()
    request.addfinalizer(registry.installed.cache_clear)

    judge, items = Judge(), [(Prompt("night"), BLACK), (Prompt("snow"), Image.new("P", (8, 8), (255, 255, 255)))]
    assert [scored.value for scored in judge.score("brightness", {"target": 0.25}, items)] == [-0.25, -0.75]
    assert judge.provenance("brightness", {})["settings"] == {"target": 0.5}
    assert list(judge.provenance("brightness", {})["libraries"]) == ["pillow"]
