"""Bringing in scores that another program gave to a study's outputs. They never count as votes."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

from django.db import transaction

from analysis.scorefiles import read_scores, scorers_among
from analysis.wording import counted
from study.actions import freezing, history
from study.common import bulk
from study.common.validation import suggestion
from study.config import recipes
from study.errors import UserError
from study.models import Event, Output, Score, Study
from study.queries.scoring import imported_variant


def import_scores(
    study: Study, path: Path, name: str = "", lower_is_better: Collection[str] = ()
) -> tuple[list[str], str]:
    """Each scorer in the file replaces all that was imported under its name. Returns the names, and what was done."""
    table = read_scores(path, name)
    lower = scorers_among(lower_is_better, table)
    with transaction.atomic():
        freezing.lock(study)
        values, unused = _by_image(study, table.iter_rows(named=True), path.name)
        if not values:
            raise UserError(f"The study “{study}” has none of the images that {path.name} scores.")
        names = [_store(study, scorer, own, scorer in lower, path.name) for scorer, own in values.items()]
        said = "Imported " + ", ".join(
            f"{counted(len(own), 'score')} by {stored}" for stored, own in zip(names, values.values(), strict=True)
        )
        if unused:
            said += f", and left out {counted(unused, 'score')} for images that the study does not have"
        history.record(study, Event.Kind.JOBS, said)
    return names, said


def _by_image(
    study: Study, rows: Iterable[dict[str, Any]], file: str
) -> tuple[dict[str, dict[tuple[int, int], list[float]]], int]:
    """By scorer, then by prompt and image. Methods that share an image share its scores."""
    prompts, methods = _prompt_names(study), dict(study.methods.values_list("name", "id"))
    outputs = Output.objects.filter(method__study=study).values_list("method", "prompt", "sample", "image")
    images = {(method, prompt, sample): image for method, prompt, sample, image in outputs}
    values: dict[str, dict[tuple[int, int], list[float]]] = defaultdict(lambda: defaultdict(list))
    unused = 0
    for row in rows:
        where, method, named = f"Row {row['row']} of {file}", row["method"], prompts.get(row["prompt"], set())
        if method not in methods:
            raise UserError(f"{where} names an unknown method, “{method}”. {suggestion(method, methods)}".strip())
        if len(named) != 1:
            fault = "which could mean several prompts. Give ids" if named else "which is no prompt's id or text"
            raise UserError(f"{where} names “{row['prompt'][:80]}”, {fault}.")
        (prompt,) = named
        image = images.get((methods[method], prompt, _sample(study, row, where)))
        if image:
            values[row["scorer"]][prompt, image].append(row["score"])
        else:
            unused += 1
    return values, unused


def _sample(study: Study, row: dict[str, Any], where: str) -> int:
    samples = study.rules.voting.samples
    if samples == 1:
        return 0
    written = str(row.get("sample")).strip().removesuffix(".0")
    if written not in map(str, range(samples)):
        raise UserError(
            f"{where} must say which of the prompt's {samples} images it scores: "
            f"give it a number from 0 to {samples - 1} in a column called sample."
        )
    return int(written)


def _prompt_names(study: Study) -> dict[str, set[int]]:
    names = defaultdict(set)
    for pk, key, text in study.pool.prompts.values_list("id", "key", "text"):
        names[key].add(pk)
        names[text.strip()].add(pk)
    return names


def _store(study: Study, scorer: str, values: dict[tuple[int, int], list[float]], lower: bool, file: str) -> str:
    if scorer in recipes.scorer_kinds():
        scorer += " (imported)"  # It may come from another model than ours of that name.
    variant, provenance = imported_variant(study, scorer), {"file": file, "lower_is_better": lower}
    Score.objects.filter(prompt__pool=study.pool, variant=variant).delete()
    rows = ((*key, fmean(given)) for key, given in values.items())
    bulk.insert(
        Score(scorer=scorer, variant=variant, details={}, provenance=provenance),
        ["prompt_id", "image_id", "value"],
        rows,
    )
    return scorer
