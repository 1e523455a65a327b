"""Filling and editing pools."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import connection, transaction
from django.db.models import Max

from analysis.wording import counted, listed, tally
from generation import registry
from generation.settings import Overrides
from study.actions import candidates, cleanup, deck, freezing, history, images, jobs, pinning
from study.common import bulk
from study.common.progress import Progress, chunks, silent
from study.common.validation import validated
from study.errors import UserError
from study.inputs import placing
from study.inputs.names import quoted, words
from study.inputs.rows import PromptRow
from study.models import Draw, Event, FormerMatch, Method, Metric, Output, Pool, Prompt, Score, Study
from study.queries import imported_votes

CONTENT = ("text", "category", "questions", "overrides", "reference_id")


@dataclass(frozen=True)
class Imported:
    pool: Pool
    added: int
    changed: int
    renumbered: int
    removed: int


def check_name(name: str) -> str:
    if not 0 < len(name) <= 100 or not name.isprintable() or name != name.strip():
        raise UserError(f"A pool's name must be 1 to 100 printable characters, with no outer spaces, not “{name}”.")
    return name


def store_references(rows: Sequence[PromptRow], progress: Progress = silent) -> dict[str, int]:
    """Store the rows' photos, which is slow, ahead of a transaction. Returns image ids by prompt id."""
    photos = {row.id: row.reference for row in rows if row.reference}
    added = images.add_files(list(photos.values()), progress, "photos")
    return {key: pk for key, (pk, _) in zip(photos, added, strict=True)}


@transaction.atomic
def import_prompts(
    name: str,
    rows: Sequence[PromptRow],
    references: dict[str, int],
    *,
    replace: bool = False,
    **credit: str,
) -> Imported:
    """Add rows to a pool, creating it if need be. With `replace`, rewrite and remove prompts until it equals them.

    A prompt whose text has another id in the rows takes that id, with all that was made from it. What a row leaves
    empty (category, questions, overrides, photo) stays as it is, unless its text changes.
    """
    pool, _ = Pool.objects.select_for_update().get_or_create(name=check_name(name))
    if any(credit.values()):
        set_credit(pool, credit.get("source") or pool.source, credit.get("licence") or pool.licence)
    texts = dict(pool.prompts.values_list("key", "text"))
    _refuse_moved_photos(pool, rows, references)
    if replace or not texts:
        pool.numbered_by_row = all(row.by_row for row in rows)
        pool.save(update_fields=["numbered_by_row"])
    keys = [row.id for row in rows] if replace else placing.appended_ids(rows, texts)
    moves = placing.renumbered(rows, texts) if replace else {}
    removed = placing.removed(rows, texts, moves) if replace else set()
    for some in chunks(removed):
        _remove(pool, list(pool.prompts.filter(key__in=some)))
    _renumber(pool, moves)
    added, changed = _write(pool, zip(keys, rows, strict=True), references, replace)
    images.arrived(references.values())
    effect = {"added": added, "changed": changed, "renumbered": len(moves), "removed": len(removed)}
    if any(effect.values()):
        text = f"Imported {counted(len(rows), 'prompt')} ({tally(effect)})"
        _record(pool, f"Added prompt {keys[0]}" if added == len(rows) == 1 and not removed else text, after=effect)
    if changed or removed:
        cleanup.drop_images_after_commit()
    return Imported(pool, **effect)


def _refuse_moved_photos(pool: Pool, rows: Sequence[PromptRow], references: dict[str, int]) -> None:
    """Like an imported image, a photo that is named by a number does not follow it to another text."""
    texts = defaultdict(set)
    for photo, text in pool.prompts.exclude(reference=None).values_list("reference", "text") if references else ():
        texts[photo].add(words(text))
    for row in rows:
        earlier = texts.get(references[row.id]) if row.id in references else None
        if earlier and row.photo_by_name and row.reference and words(row.text) not in earlier:
            raise UserError(
                f"The photo {row.reference.name} belongs to another text than {quoted(row.text)}, to which its "
                "name now points. Name each prompt's photo in a column called file_name."
            )


def _write(
    pool: Pool, rows: Iterable[tuple[str, PromptRow]], references: dict[str, int], replace: bool
) -> tuple[int, int]:
    """Add or change the prompt of each id. Returns how many were added, and how many changed."""
    had = dict(pool.prompts.values_list("key", "id"))
    start = 0 if replace else pool.prompts.aggregate(last=Max("position", default=-1))["last"] + 1
    categories = () if replace else pool.prompts.order_by().values_list("category", flat=True).distinct()
    spellings = {category.lower(): category for category in categories}
    added = changed = 0
    for chunk in chunks(enumerate(rows, start)):
        existing = pool.prompts.in_bulk([had[key] for _, (key, _) in chunk if key in had])
        new, edits, moved = [], {}, []
        for position, (key, row) in chunk:
            given = _content(row, references.get(row.id))
            given["category"] = spellings.get(row.category.lower(), row.category)
            if key not in had:
                new.append((key, position, *given.values()))
                continue
            prompt = existing[had[key]]
            if prompt.text != row.text and not replace:
                raise UserError(
                    f"The pool “{pool}” already has another text under the id {key}: “{prompt.text}”. Give the new "
                    "prompts ids of their own, use another pool, or replace the pool's contents (--replace)."
                )
            edits[prompt] = {field: value for field, value in given.items() if value or prompt.text != row.text}
            if replace and prompt.position != position:
                prompt.position = position
                moved.append(prompt)
        added, changed = added + len(new), changed + _edit(pool, edits)
        _update(moved, "position")
        bulk.insert(Prompt(pool=pool), ["key", "position", *CONTENT], new)
    return added, changed


def _renumber(pool: Pool, moves: dict[str, str]) -> None:
    prompts = [prompt for keys in chunks(moves) for prompt in pool.prompts.filter(key__in=keys).only("key")]
    for study in pool.studies.order_by("id") if moves else ():
        freezing.lock(study)
        for some in chunks(prompts) if freezing.has_votes(study) else ():
            item = study.items.filter(prompt__in=some).first()
            voted = item.prompt if item else imported_votes.voted_prompt(study, some)
            if voted:
                instead = "Keep the prompts in their order, or give each its present id in a column called id"
                raise freezing.refusal(study, f"prompt {voted} cannot get another id", instead)
    wanted = [moves[prompt.key] for prompt in prompts]
    # No id has outer spaces, so these cannot clash with one that is still to move.
    for keys in ([f" {prompt.pk}" for prompt in prompts], wanted):
        for prompt, key in zip(prompts, keys, strict=True):
            prompt.key = key
        _update(prompts, "key")


def _update(prompts: Sequence[Prompt], field: str) -> None:
    column = connection.ops.quote_name(field)
    with connection.cursor() as cursor:
        rows = [(getattr(prompt, field), prompt.pk) for prompt in prompts]
        cursor.executemany(f"UPDATE {Prompt._meta.db_table} SET {column} = %s WHERE id = %s", rows)


@transaction.atomic
def edit_prompt(prompt: Prompt, *, keep_images: bool = False, **changes: Any) -> None:
    """Change some of CONTENT. What was made from the old values is dropped, or the edit refused if it has votes.

    With `keep_images`, the researcher vouches that its imported images were made for the new text.
    """
    if "overrides" in changes:
        changes["overrides"] = _overrides(prompt.key, changes["overrides"])
    changes = {field: value for field, value in changes.items() if value != getattr(prompt, field)}
    before = {field: getattr(prompt, field) for field in changes}
    if _edit(prompt.pool, {prompt: changes}, keep_images):
        text = f"Changed the {' and '.join(changes)} of prompt {prompt}"
        _record(prompt.pool, text, {"id": prompt.key} | before, {"id": prompt.key} | changes)
    if "text" in changes:
        cleanup.drop_images_after_commit()


@transaction.atomic
def remove_prompts(pool: Pool, prompts: Sequence[Prompt]) -> None:
    _remove(pool, prompts)
    cleanup.drop_images_after_commit()
    keys = [prompt.key for prompt in prompts]
    _record(pool, f"Removed prompt {listed(keys)}", {prompt.key: prompt.text for prompt in prompts})


def store_questions(prompt: Prompt, questions: list[dict[str, Any]], model: str) -> None:
    """Keep what a language model wrote, unless the prompt was edited or given questions meanwhile."""
    Prompt.objects.filter(pk=prompt.pk, text=prompt.text, questions=[]).update(questions=questions, questions_by=model)


@transaction.atomic
def set_credit(pool: Pool, source: str, licence: str) -> None:
    before = {"source": pool.credit, "licence": pool.licence}
    pool.source, pool.licence = source, licence
    pool.save(update_fields=["source", "licence"])
    after = {"source": pool.credit, "licence": pool.licence}
    if after != before:
        history.record(pool, Event.Kind.SETTINGS, "Changed the source and licence", before, after)


def delete_pool(pool: Pool) -> None:
    if pool.studies.exists():
        raise UserError(f"The pool “{pool}” cannot be deleted while a study uses it.")
    pool.delete()
    cleanup.drop_images_after_commit()


def _record(pool: Pool, text: str, before: Any = None, after: Any = None) -> None:
    history.record(pool, Event.Kind.PROMPTS, text, before, after)
    for study in pool.studies.all():
        deck.refresh_after_commit(study)


def _remove(pool: Pool, prompts: Sequence[Prompt]) -> None:
    _forget(pool, "text", prompts, "removed")
    _detach_imports(pool, prompts)
    Prompt.objects.filter(id__in=[prompt.pk for prompt in prompts]).delete()


def _content(row: PromptRow, reference: int | None) -> dict[str, Any]:
    return dict(
        zip(CONTENT, (row.text, row.category, row.questions, _overrides(row.id, row.overrides), reference), strict=True)
    )


def _overrides(key: str, given: dict[str, Any]) -> dict[str, Any]:
    return given and validated(Overrides, given, f"prompt {key}: overrides").model_dump(exclude_none=True)


def _edit(pool: Pool, edits: dict[Prompt, dict[str, Any]], keep_images: bool = False) -> int:
    by_field, reworded = defaultdict(list), []
    for prompt, values in edits.items():
        if values.get("text", prompt.text) != prompt.text and words(values["text"]) != words(prompt.text):
            reworded.append(prompt)
        for field, value in values.items():
            if getattr(prompt, field) != value:
                by_field[field].append(prompt)
                setattr(prompt, field, value)
    for field, prompts in by_field.items():
        if field != "category":
            _forget(pool, field, prompts, "changed")
        if field == "text" and not keep_images:
            _detach_imports(pool, reworded)
        for prompt in prompts:
            Prompt.objects.filter(pk=prompt.pk).update(**{field: getattr(prompt, field)})
    return len({prompt for prompts in by_field.values() for prompt in prompts})


def _detach_imports(pool: Pool, prompts: Sequence[Prompt]) -> None:
    """An imported image does not follow its prompt to another text. Its own is remembered, should it come again."""
    for method in Method.objects.filter(study__pool=pool, kind=Method.IMPORT) if prompts else ():
        draws = method.draws.filter(prompt__in=prompts).order_by("id")
        matches = list(draws.values_list("candidate__image__sha256", "prompt__text"))
        for some in chunks(sha256 for sha256, _ in matches):
            pool.former_matches.filter(sha256__in=some).delete()
        bulk.insert(FormerMatch(pool=pool), ["sha256", "text"], matches)
        candidates.drop_draws(method, [prompt.pk for prompt in prompts])
        method.outputs.filter(prompt__in=prompts).delete()


def _forget(pool: Pool, field: str, prompts: Sequence[Prompt], verb: str) -> None:
    """Drop what was made from the prompts' `field`, in every study of the pool."""
    for study in pool.studies.order_by("id"):
        freezing.lock(study)
        _forget_in_study(study, field, prompts, verb)
    if field != "overrides":
        stale = {} if field == "text" else {"scorer__in": _scorers_needing(field)}
        Score.objects.filter(prompt__in=prompts, **stale).delete()
    if field in ("text", "reference_id"):
        Metric.objects.filter(method__study__pool=pool).delete()


def _forget_in_study(study: Study, field: str, prompts: Sequence[Prompt], verb: str) -> None:
    methods = list(study.methods.all())
    redrawn = [m for m in methods if pinning.draws_from(m, field)]
    stale = redrawn + [m for m in methods if m.kind == Method.SELECT and _selection_changes(m, field, redrawn)]
    outputs = Output.objects.filter(method__in=stale, prompt__in=prompts)
    items = study.items.filter(prompt__in=prompts)
    if field != "text":
        items = items.of_methods(stale) | (items.exclude(reference=None) if field == "reference_id" else items.none())
    item = items.first()
    voted = item.prompt if item and freezing.has_own_votes(study) else None
    if not voted and (field in ("text", "reference_id") or stale):
        voted = imported_votes.voted_prompt(study, prompts)
    if voted:
        what = "" if field == "text" else f"the {field.removesuffix('_id')} of "
        raise freezing.refusal(study, f"{what}prompt {voted} cannot be {verb}", "Add a prompt under a new id")
    if field == "reference_id" and items.filter(supplied=True).exists():
        deck.renew_supplied_checks(study)  # They take the new photo.
    deck.discard(study, items)
    jobs.restart(study.jobs.filter(prompt__in=prompts))
    outputs.delete()
    Draw.objects.filter(method__in=redrawn, prompt__in=prompts).delete()


def _selection_changes(selector: Method, field: str, redrawn: list[Method]) -> bool:
    if field == "text" or any(method.name in selector.sources for method in redrawn):
        return True
    return selector.settings["scorer"] in _scorers_needing(field)


def _scorers_needing(field: str) -> list[str]:
    return [name for name, plugin in registry.scorers().items() if field.removesuffix("_id") in plugin.needs]
