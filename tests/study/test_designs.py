"""Every study file in docs/designs.md is applied as it is written, and a simulated rater takes part."""

import re
import tomllib
from pathlib import Path

import pytest

from study.actions import applying, states
from study.config import studyfile
from study.queries import answers
from study.queries.results import results
from tests.support.practice import Novice
from tests.support.studies import METHODS, picture

PAGE = (Path(__file__).parents[2] / "docs/designs.md").read_text()
FILES = {tomllib.loads(text)["slug"]: text for text in re.findall(r"```toml\n(.*?)```", PAGE, re.S)}
PROMPTS = 3


def bring_files(folder, table):
    """What the page tells the reader to bring."""
    numbers, samples = range(1, PROMPTS + 1), table.get("voting", {}).get("samples")
    (folder / "prompts.csv").write_text("id,prompt\n" + "".join(f"p{n},scene number {n}\n" for n in numbers))
    files = {f"sources/p{n}.png": picture("delta", n) for n in numbers}
    files |= {"practice/red-kite.png": picture("alpha", 99), "practice/blue-kite.png": picture("beta", 99)}
    for method, settings in zip(METHODS, table["methods"].values(), strict=False):
        for n in numbers:
            names = [f"p{n}_{sample}" for sample in range(samples)] if samples else [f"p{n}"]
            files |= {f"{settings['folder']}/{name}.png": picture(method, n + 20 * at) for at, name in enumerate(names)}
    for name, image in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        image.save(folder / name)


@pytest.mark.parametrize("slug", FILES)
def test_a_design_runs_as_it_is_written(db, tmp_path, slug):
    bring_files(tmp_path, tomllib.loads(FILES[slug]))
    (tmp_path / "study.toml").write_text(f"simulated = true\n{FILES[slug]}")
    study = applying.apply(studyfile.read(tmp_path / "study.toml")).study
    states.open_study(study)
    rater, criteria = Novice(slug).join(), list(study.criteria.all())
    if study.rules.practice:
        rater.practise("alpha")
    rater.work(lambda shown: [answers.offered(criterion, len(shown))[0] for criterion in criteria])
    summary = results(study).summary
    assert summary.prompts == PROMPTS and summary.votes == study.deck_size * len(criteria)
    assert summary.methods == set(study.methods.values_list("name", flat=True))
