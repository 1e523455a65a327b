"""A few voted items for the report. The draw is seeded and blind to the votes' outcomes."""

from itertools import cycle

import numpy as np
import polars as pl
from PIL import ImageOps

from analysis.exhibits.figures import Example
from analysis.wording import counted, decimal
from study.common.frames import frame
from study.config.criteria import MOST_METHODS, RANK, SCALE, Asked
from study.media import originals
from study.models import Image, Study
from study.queries.answers import SIDES
from study.queries.votes import KIND_COLUMNS, PICK, kind_of, methods_in

EXAMPLES = 4  # Of pairs. Wider ones take a row each, so there are half as many.
EXAMPLE_PIXELS = 480  # Half a column at 300 dpi.


def examples_of(study: Study, votes: pl.DataFrame, shareable: pl.Series) -> list[Example]:
    """Takes the comparisons and the criteria in turn, and no prompt twice. Rated images are set side by side."""
    pictures = pl.col([name for name in ("left_image", "right_image", "image", "reference") if name in votes])
    barred = votes.filter(pl.any_horizontal(~pictures.is_in(shareable.implode())))["item_id"]
    shown = votes.select("item_id", "prompt_id").filter(~votes["excluded"], ~votes["item_id"].is_in(barred.implode()))
    shown = shown.unique().join(_comparisons(study), on="item_id")
    groups: dict[tuple[int, ...], tuple[str, ...]] = {
        (comparison,): names for comparison, names in study.arms().items()
    }
    if study.rules.voting.methods_per_trial == 1:
        voted = methods_in(votes)
        rated = [(comparison, name) for comparison, (name,) in study.arms().items() if name in voted][:MOST_METHODS]
        groups = {tuple(comparison for comparison, _ in rated): tuple(name for _, name in rated)}
    rng, criteria = np.random.default_rng(0), cycle(study.rules.asked)
    examples: list[Example] = []
    for comparisons, methods in list(groups.items()) * EXAMPLES:
        own = shown.filter(pl.col("comparison_id").is_in(comparisons))
        if own.is_empty():
            continue
        prompt = int(rng.choice(own["prompt_id"].unique().sort()))
        own = own.filter(prompt_id=prompt)
        samples = own["sample"].unique().sort()
        items = own.filter(sample=int(rng.choice(samples)) if len(samples) > 1 else samples[0])["item_id"]
        rows = votes.filter(pl.col("item_id").is_in(items.implode()), ~pl.col("excluded"))
        examples.append(_example(study, rows, methods, next(criteria)))
        shown = shown.remove(prompt_id=prompt)
        if len(examples) >= (EXAMPLES if all(len(each.panels) <= 2 for each in examples) else EXAMPLES // 2):
            break
    return examples


def _comparisons(study: Study) -> pl.DataFrame:
    items = study.items.filter(comparison__isnull=False)
    return frame(items, dict.fromkeys(["id", "comparison_id", "sample"], pl.Int64)).rename({"id": "item_id"})


def _example(study: Study, votes: pl.DataFrame, methods: tuple[str, ...], criterion: Asked) -> Example:
    rules = study.rules
    votes = votes.filter(criterion=criterion.name) if rules.criteria else votes
    kind = kind_of(criterion, rules)
    if "method" not in KIND_COLUMNS[kind]:
        sides = [votes.select(method=side, image=f"{side}_image", picked=pl.col("choice") == side) for side in SIDES]
        rows, kind = pl.concat(sides), PICK
    elif kind == PICK:
        rows = votes.with_columns(pl.col("picked") & ~pl.col("picked").all().over("trial"))  # A tie is for nobody.
    else:
        rows = votes
    own = {name: part for name in methods if (part := rows.filter(method=name)).height}
    which = f" ({criterion.name})" if len(rules.asked) > 1 else ""
    return Example(
        prompt=study.pool.prompts.get(pk=votes["prompt_id"][0]).text,
        methods=tuple(own),
        images=tuple(_pixels(part["image"][0]) for part in own.values()),
        labels=tuple(_label(part, kind) + which for part in own.values()),
        reference=_pixels(votes["reference"][0]) if "reference" in votes and votes["reference"][0] else None,
    )


def _label(rows: pl.DataFrame, kind: str) -> str:
    if kind == PICK:
        return counted(int(rows["picked"].sum()), "vote")
    column, words = {RANK: ("rank", "rank"), SCALE: ("rating", "rated")}[kind]
    return f"{words} {decimal(rows.select(pl.mean(column)).item(), 1)}"


def _pixels(image_id: int) -> np.ndarray:
    picture = originals.picture(Image.objects.get(pk=image_id).path)
    return np.asarray(ImageOps.contain(picture, (EXAMPLE_PIXELS, EXAMPLE_PIXELS)))
