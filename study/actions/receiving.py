"""Taking over what a method made on another installation: its candidates, selections, scores and reviews."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from django.db import transaction

from analysis.wording import counted
from study.actions import candidates, deck, freezing, history, reviews, scores
from study.common import bulk
from study.common.hashing import digest
from study.common.progress import chunks
from study.config import recipes
from study.errors import UserError
from study.models import Draw, Event, Image, Method, Output, Pool, Prompt, Score, Study
from study.models.images import IMPORTED
from study.queries.scoring import imported_variant

JSON = dict[str, Any]
Records = dict[Prompt, JSON]  # As study.queries.records describes them.


@transaction.atomic
def receive(
    method: Method, given: Sequence[JSON], ids: Mapping[str, int], *, replace: bool, screened: Collection[int]
) -> None:
    """`ids` has each image's row id by its hash. Only the images `screened` take the sender's safety verdict."""
    study = method.study
    freezing.lock_and_reread(study)
    records = _by_prompt(study, given)
    if method.kind == Method.SELECT:
        _select(method, records, replace)
        return
    _draw(method, records, ids, replace)
    made = [(prompt, ids[each["image"]], each) for prompt, record in records.items() for each in record["candidates"]]
    _score(study, made, replace)
    unscreened = set(Image.objects.filter(id__in=screened, unsafe=None).values_list("id", flat=True))
    verdicts = {pk: each["unsafe"] for _, pk, each in made if pk in unscreened and each["unsafe"] is not None}
    scores.store_safety(verdicts)
    _review(study, {pk: each["withdrawn"] for _, pk, each in made if each["withdrawn"] is not None})
    if verdicts and study.rules.safety_check:
        deck.refresh_after_commit(study)


def credit_questions(pool: Pool, writers: Mapping[str, str]) -> None:
    """Note, by prompt id, the language model that wrote its questions elsewhere."""
    for writer in set(writers.values()):
        for keys in chunks(key for key in writers if writers[key] == writer):
            pool.prompts.filter(key__in=keys).update(questions_by=writer)


def _by_prompt(study: Study, given: Sequence[JSON]) -> Records:
    prompts = {prompt.key: prompt for prompt in study.pool.prompts.filter(key__in=[each["prompt"] for each in given])}
    for each in given:
        if each["prompt"] not in prompts or prompts[each["prompt"]].text != each["text"]:
            raise UserError(f"The study has no prompt with the id “{each['prompt']}” and that text.")
    return {prompts[each["prompt"]]: each for each in given}


def _key(candidate: JSON) -> str:
    """Never the key of its recipe: every study of the site would then get this image in place of drawing one."""
    if candidate["provenance"] == IMPORTED:
        return digest("import", candidate["image"])
    return digest("received", candidate["image"], candidate["provenance"])


def _draw(method: Method, records: Records, ids: Mapping[str, int], replace: bool) -> None:
    new = {_key(each): each for record in records.values() for each in record["candidates"]}
    stored = candidates.register({key: (ids[each["image"]], each["provenance"]) for key, each in new.items()})
    had = defaultdict(list)
    for prompt_id, pk in method.draws.filter(prompt__in=records).order_by("index").values_list("prompt", "candidate"):
        had[prompt_id].append(pk)
    replaced, further = {}, []
    for prompt, record in records.items():
        group, before = [stored[_key(each)] for each in record["candidates"]], had[prompt.pk]
        if all(each.candidate == pk for each, pk in zip(group, before, strict=False)):
            further += [(method.pk, prompt.pk, index, each) for index, each in enumerate(group)][len(before) :]
        elif replace:
            replaced[prompt.key] = group
        else:
            raise _differs(method, prompt)
    if replaced:  # An import reads all that the method has, which every part of a large push cannot afford.
        candidates.import_images(method, replaced)
    if further:
        candidates.attach(further)
        _note(method, f"Received {counted(len(further), 'image')} for “{method}”")


def _select(method: Method, records: Records, replace: bool) -> None:
    draws = Draw.objects.filter(method__in=method.study.methods.filter(name__in=method.sources), prompt__in=records)
    columns = ("method__name", "prompt", "index", "candidate", "candidate__image")
    field = {tuple(row[:3]): row[3:] for row in draws.values_list(*columns)}
    outputs = method.outputs.filter(prompt__in=records)
    had = {(prompt, sample): pk for prompt, sample, pk in outputs.values_list("prompt", "sample", "candidate")}
    wanted = {}
    for prompt, record in records.items():
        for sample, selection in enumerate(record["selections"]):
            chosen = field.get((selection["source"], prompt.pk, selection["index"]))
            if chosen is None:
                raise UserError(f"“{method}” chose a candidate for prompt {prompt} that its sources do not have.")
            wanted[prompt, sample] = (prompt.pk, sample, *chosen, selection)
    stale = {prompt for (prompt, sample), row in wanted.items() if had.get((prompt.pk, sample), row[2]) != row[2]}
    if stale and not replace:
        raise _differs(method, next(iter(stale)))
    if stale:
        deck.discard(method.study, method.study.items.of_methods([method]).filter(prompt__in=stale))
        outputs.filter(prompt__in=stale).delete()
    rows = [row for (prompt, sample), row in wanted.items() if prompt in stale or (prompt.pk, sample) not in had]
    if rows:
        bulk.insert(Output(method=method), ["prompt_id", "sample", "candidate_id", "image_id", "selection"], rows)
        _note(method, f"Received {counted(len(rows), 'selection')} for “{method}”")


def _differs(method: Method, prompt: Prompt) -> UserError:
    return UserError(f"The site has other images of “{method}” for prompt {prompt}, and was not told to replace them.")


def _note(method: Method, text: str) -> None:
    method.metrics.all().delete()  # They were measured on fewer outputs.
    history.record(method.study, Event.Kind.IMAGES, text, after={"method": method.name})
    deck.refresh_after_commit(method.study)


def _score(study: Study, made: list[tuple[Prompt, int, JSON]], replace: bool) -> None:
    """The site's own scores stay, unless they are to be replaced."""
    given = {(prompt.pk, pk, score["scorer"]): score for prompt, pk, each in made for score in each["scores"]}
    variants = {
        name: study.variant(name) if name in recipes.scorer_kinds() else imported_variant(study, name)
        for name in {name for *_, name in given}
    }
    Score.objects.bulk_create(
        [
            Score(prompt_id=prompt, image_id=image, variant=variants[name], **score)
            for (prompt, image, name), score in sorted(given.items())
        ],
        ignore_conflicts=not replace,
        update_conflicts=replace,
        unique_fields=["prompt", "image", "variant"] if replace else None,
        update_fields=["value", "details", "provenance"] if replace else None,
    )


def _review(study: Study, rulings: dict[int, bool]) -> None:
    """An image that either side has withdrawn stays withdrawn, and reports from the site's own raters still wait."""
    had = dict(study.reviews.values_list("image", "withdrawn"))
    reported = set(study.reports.filter(reviewed=False).values_list("image", flat=True))
    for pk, withdrawn in rulings.items():
        if (withdrawn and not had.get(pk)) or (pk not in had and pk not in reported):
            reviews.review(study, Image.objects.get(pk=pk), withdrawn=withdrawn)
