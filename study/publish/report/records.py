"""What a report needs from the database, read at one instant."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from PIL import ImageOps

from analysis.exhibits.figures import Example
from study.common import database
from study.common.frames import frame
from study.media import originals
from study.models import Draw, Image, Method, Metric, Score, Study
from study.publish.protocol import Protocol, protocol_of
from study.queries import availability, results, scoring
from study.queries.missing_work import candidates_from
from study.queries.shareable import shareable_outputs
from study.queries.votes import votes_frame

EXAMPLES = 4
EXAMPLE_PIXELS = 480  # Half a column at 300 dpi.

_IMAGE = {"method__name": pl.String, "prompt_id": pl.Int64, "image_id": pl.Int64}


@dataclass(frozen=True)
class Records:
    votes: pl.DataFrame
    design: dict[str, Any]
    methods: list[Method]
    prompts: int
    protocol: Protocol
    checks: pl.DataFrame
    scores: pl.DataFrame
    lower_is_better: set[str]
    candidates: pl.DataFrame
    metrics: pl.DataFrame
    examples: list[Example]

    @property
    def selectors(self) -> dict[str, str]:
        return {method.name: method.settings["scorer"] for method in self.methods if method.kind == Method.SELECT}


def gather(study: Study) -> Records:
    with database.consistent_read():
        votes, methods = votes_frame(study), list(study.methods.all())
        design = results.design(study, votes)
        stored = _stored_scores(study)
        usable = frame(availability.usable_outputs(study), _IMAGE).rename({"method__name": "method"})
        shareable = frame(shareable_outputs(study), {"image_id": pl.Int64})
        metrics = Metric.objects.filter(method__study=study).order_by("name", "method__position")
        metric_types = {"name": pl.String, "method__name": pl.String, "value": pl.Float64}
        return Records(
            votes=votes,
            design=design,
            methods=methods,
            prompts=study.pool.prompts.count(),
            protocol=protocol_of(study, votes),
            checks=results.checks_by_rater(study).drop("excluded"),
            scores=usable.join(stored, on=["prompt_id", "image_id"]),
            lower_is_better=scoring.lower_is_better(study),
            candidates=_candidates(study, methods).join(stored, on=["prompt_id", "image_id"]),
            metrics=frame(metrics, metric_types).rename({"name": "metric", "method__name": "method"}),
            examples=_examples(study, votes, design["comparisons"], shareable["image_id"]),
        )


def _stored_scores(study: Study) -> pl.DataFrame:
    """The pool's scores under this study's settings of each scorer."""
    variants = scoring.variants(study).values()
    scores = Score.objects.filter(prompt__pool=study.pool, variant__in=variants)
    types = {"prompt_id": pl.Int64, "image_id": pl.Int64, "scorer": pl.String, "value": pl.Float64}
    types |= {"prompt__key": pl.String, "prompt__category": pl.String}
    names = {"prompt__key": "prompt", "prompt__category": "category", "value": "score"}
    table = frame(scores, types).rename(names)
    return table.with_columns(pl.col("category").replace("", None))


def _candidates(study: Study, methods: list[Method]) -> pl.DataFrame:
    """The usable images that each selector chose among."""
    by_name = {method.name: method for method in methods}
    usable = Draw.objects.alias(why=availability.withheld(study, "candidate__image")).filter(why="")
    fields = dict.fromkeys(["id", "prompt_id", "candidate__image_id"], pl.Int64)
    parts = [pl.DataFrame(schema=fields | {"method": pl.String})]
    for selector in methods:
        for source in (by_name[name] for name in selector.sources):
            draws = usable.filter(method=source)
            wanted = candidates_from(selector, source)
            if wanted:
                draws = draws.filter(index__lt=wanted)
            parts.append(frame(draws, fields).with_columns(method=pl.lit(selector.name)))
    return pl.concat(parts).rename({"id": "candidate", "candidate__image_id": "image_id"})


def _examples(
    study: Study, votes: pl.DataFrame, comparisons: list[tuple[str, str]], shareable: pl.Series
) -> list[Example]:
    """A few voted pairs, taking the comparisons in turn. The draw is seeded and blind to the votes' outcomes."""
    fit = pl.all_horizontal(~pl.col("excluded"), pl.col("left_image", "right_image").is_in(shareable.implode()))
    shown = (
        votes.select("prompt_id", "left", "right", "left_image", "right_image", "choice")
        .filter(votes.select(fit).to_series())
        .lazy()
    )
    rng = np.random.default_rng(0)
    examples: list[Example] = []
    for a, b in comparisons * EXAMPLES:
        own = shown.filter(pl.col("left").is_in([a, b]), pl.col("right").is_in([a, b]))
        prompts = own.select("prompt_id").collect().to_series().unique().sort()
        if len(prompts):
            prompt = int(rng.choice(prompts))
            examples.append(_example(study, own.filter(prompt_id=prompt).collect(), (a, b)))
            shown = shown.remove(pl.col("prompt_id") == prompt)
        if len(examples) == EXAMPLES:
            break
    return examples


def _example(study: Study, votes: pl.DataFrame, methods: tuple[str, str]) -> Example:
    first = votes.row(0, named=True)
    images = {first[side]: _pixels(first[f"{side}_image"]) for side in ("left", "right")}
    winners = [row[row["choice"]] for row in votes.iter_rows(named=True) if row["choice"] in ("left", "right")]
    a, b = methods
    text = study.pool.prompts.get(pk=first["prompt_id"]).text
    return Example(text, methods, (images[a], images[b]), (winners.count(a), winners.count(b)))


def _pixels(image_id: int) -> np.ndarray:
    picture = originals.picture(Image.objects.get(pk=image_id).path)
    return np.asarray(ImageOps.contain(picture, (EXAMPLE_PIXELS, EXAMPLE_PIXELS)))
