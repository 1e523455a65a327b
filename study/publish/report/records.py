"""What a report needs from the database, read at one instant."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from analysis.exhibits.figures import Example
from study.common import database
from study.common.frames import frame
from study.models import Draw, Method, Metric, Score, Study
from study.publish.exports.contents import shareable_images
from study.publish.protocol import Protocol, protocol_of
from study.publish.report.examples import examples_of
from study.queries import availability, results, scoring
from study.queries.looks import looks_at
from study.queries.missing_work import candidates_from
from study.queries.sources import sources_of
from study.queries.votes import votes_frame

_IMAGE = {"method__name": pl.String, "prompt_id": pl.Int64, "sample": pl.Int16, "image_id": pl.Int64}


@dataclass(frozen=True)
class Records:
    """`votes` and `design` are the site's own. `together` has the same two with imported votes, if there are any."""

    votes: pl.DataFrame
    design: dict[str, Any]
    together: tuple[pl.DataFrame, dict[str, Any]] | None
    methods: list[Method]
    expected: int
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
        looks = looks_at(study, votes)
        sources = sources_of(study, votes, looks)
        stored = _stored_scores(study)
        usable = frame(availability.usable_outputs(study), _IMAGE).rename({"method__name": "method"})
        unsampled = [] if study.rules.voting.samples > 1 else ["sample"]
        metrics = Metric.objects.filter(method__study=study).order_by("name", "method__position")
        metric_types = {"name": pl.String, "method__name": pl.String, "value": pl.Float64}
        return Records(
            votes=votes,
            design=results.design(study, looks),
            together=(sources.votes, results.design(study, sources.looks)) if sources.imports else None,
            methods=methods,
            expected=availability.expected(study),
            protocol=protocol_of(study, votes),
            checks=results.checks_by_rater(study).drop("excluded"),
            scores=usable.join(stored, on=["prompt_id", "image_id"]).drop(unsampled),
            lower_is_better=scoring.lower_is_better(study),
            candidates=_candidates(study, methods).join(stored, on=["prompt_id", "image_id"]).drop(unsampled),
            metrics=frame(metrics, metric_types).rename({"name": "metric", "method__name": "method"}),
            examples=examples_of(study, votes, shareable_images(study)[0]["id"]),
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
    """The usable images that each selector chose among. Those of its sample n are the draws n, n + samples, …"""
    samples = study.rules.voting.samples
    by_name = {method.name: method for method in methods}
    usable = Draw.objects.alias(why=availability.withheld(study, "candidate__image")).filter(why="")
    fields = dict.fromkeys(["id", "prompt_id", "index", "candidate__image_id"], pl.Int64)
    parts = [pl.DataFrame(schema=fields | {"method": pl.String})]
    for selector in methods:
        for source in (by_name[name] for name in selector.sources):
            draws = usable.filter(method=source)
            wanted = candidates_from(selector, source)
            if wanted:
                draws = draws.filter(index__lt=wanted * samples)
            parts.append(frame(draws, fields).with_columns(method=pl.lit(selector.name)))
    table = pl.concat(parts).rename({"id": "candidate", "candidate__image_id": "image_id"})
    return table.with_columns(sample=pl.col("index") % samples).drop("index")
