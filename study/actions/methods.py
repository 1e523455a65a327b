"""Defining a study's methods and comparisons."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import Max

from study.actions import candidates, cleanup, comparisons, deck, freezing, history, pinning
from study.common.progress import chunks
from study.common.validation import suggestion
from study.config import recipes
from study.config.lineups import Group
from study.errors import UserError
from study.models import Event, Method, Output, Study


@transaction.atomic
def save_method(study: Study, name: str, kind: str, settings: dict[str, Any]) -> Method:
    """Add a method, or redefine one that has no outputs. A selector's sources must be there already."""
    freezing.lock(study)
    settings = recipes.method_settings(name, kind, settings)
    others = {method.name: method for method in study.methods.all()}
    method = others.pop(name, None) or Method(study=study, name=name, position=_next_position(study))
    has_images = bool(method.pk) and (method.outputs.exists() or method.draws.exists())
    if has_images:
        settings = pinning.as_drawn(method, settings)
    before, after = None, {"name": name, "kind": kind} | settings
    if method.pk:
        before = {"name": name, "kind": method.kind} | recipes.method_settings(name, method.kind, method.settings)
    changed = [key for key, value in after.items() if before and before.get(key) != value]
    if before and not changed:
        return method
    pinning.require_operator(name, kind)
    changed = [key for key in changed if not pinning.leaves_images_alone(method, key, after[key])]
    if changed and not (kind == method.kind == Method.IMPORT):
        if has_images:
            raise UserError(
                f"The method “{name}” has outputs, so its {changed[0]} cannot change. Give the new version a name "
                "of its own; images that the two have in common are not made again."
            )
        method.jobs.all().delete()
    method.kind, method.settings, method.revision = kind, settings, method.revision if has_images else ""
    for selector in (method, *others.values()):
        _check_sources(selector, others | {name: method})
    method.save()
    history.record(study, Event.Kind.METHOD, f"{'Changed' if before else 'Added'} the method “{name}”", before, after)
    return method


@transaction.atomic
def copy_method(method: Method, study: Study, name: str) -> Method:
    """The same recipe under another name or in another study, with imported images for the prompts they share."""
    if study.methods.filter(name=name).exists():
        raise UserError(f"The study “{study}” already has a method called “{name}”.")
    twin = save_method(study, name, method.kind, method.settings)
    if method.kind == Method.IMPORT:
        texts = dict(study.pool.prompts.values_list("key", "text"))
        keys = {text: key for key, text in texts.items()}
        files: dict[str, list[candidates.Stored]] = {}
        draws = method.draws.order_by("index").values_list(
            "prompt__key", "prompt__text", "candidate", "candidate__image"
        )
        for own_key, text, *stored in draws:
            key = own_key if texts.get(own_key) == text else keys.get(text)
            if key:
                files.setdefault(key, []).append(candidates.Stored(*stored))
        candidates.import_images(twin, files)
    return twin


@transaction.atomic
def rename_method(method: Method, name: str) -> None:
    study, before = method.study, method.name
    freezing.lock_and_reread(study)
    recipes.method_settings(name, method.kind, method.settings)
    if name == before:
        return
    if study.methods.filter(name=name).exists():
        raise UserError(f"The study “{study}” already has a method called “{name}”.")
    if before in freezing.voted_methods(study):
        raise freezing.refusal(study, f"the method “{method}” cannot be renamed")
    method.name = name
    method.save(update_fields=["name"])
    if study.rules.baseline == before:
        study.config = study.config | {"baseline": name}
        study.save(update_fields=["config"])
    elif study.rules.baseline == name:
        comparisons.choose(study, None)
    for selector in study.methods.all():
        if before in selector.sources:
            _rename_source(selector, before, name)
    history.record(study, Event.Kind.METHOD, f"Renamed “{before}” to “{name}”", {"name": before}, {"name": name})


def _rename_source(selector: Method, before: str, name: str) -> None:
    selector.settings["from"] = [name if source == before else source for source in selector.sources]
    selector.save(update_fields=["settings"])
    for outputs in chunks(list(selector.outputs.all())):
        for output in outputs:
            for choice in (output.selection, *output.selection.get("candidates", [])):
                if choice.get("source") == before:
                    choice["source"] = name
        Output.objects.bulk_update(outputs, ["selection"], batch_size=500)


@transaction.atomic
def remove_method(method: Method) -> None:
    with comparing_all(method.study):
        drop_method(method)


@transaction.atomic
def drop_method(method: Method) -> None:
    """Remove a method with its comparisons, for a caller who then sets the comparisons."""
    study = method.study
    freezing.lock(study)
    if method.name in freezing.voted_methods(study):
        raise freezing.refusal(study, f"the method “{method}” cannot be removed", "Keep it, and retire its comparisons")
    for other in study.methods.all():
        if method.name in other.sources:
            raise UserError(f"The method “{method}” cannot be removed while “{other}” selects from it.")
    others = {group: retired for group, retired in comparisons.current(study).items() if method.name not in group}
    comparisons.store(study, others)
    before = {"name": method.name, "kind": method.kind} | method.settings
    history.record(study, Event.Kind.METHOD, f"Removed the method “{method}”", before)
    deck.discard_checks(study, method.outputs.values("image"))
    method.delete()
    cleanup.drop_images_after_commit()
    deck.refresh_after_commit(study)


@transaction.atomic
def set_comparisons(study: Study, groups: Sequence[Group] | None, retired: Collection[Group] = ()) -> None:
    """Compare these methods, by name and in this order, or with None those that the study's rules call for.

    The groups in `retired` get no votes, and neither does a comparison with votes that is left out.
    """
    freezing.lock_and_reread(study)
    comparisons.choose(study, groups, retired)


@transaction.atomic
def set_retired(study: Study, names: Group, retired: bool) -> None:
    """Stop dealing one comparison and keep its results, or deal it again."""
    freezing.lock_and_reread(study)
    current = comparisons.current(study)
    found = next((group for group in current if sorted(group) == sorted(names)), None)
    if found is None:
        raise UserError(f"The study “{study}” has no comparison {comparisons.versus([names])}.")
    comparisons.store(study, current | {found: retired})


@contextmanager
def comparing_all(study: Study) -> Iterator[None]:
    """If the rules chose the comparisons, keep it so for methods added or removed inside. Others stay as they are."""
    follows, before = comparisons.follow_rules(study), set(study.methods.values_list("name", flat=True))
    yield
    if follows and before != set(study.methods.values_list("name", flat=True)):
        with transaction.atomic():
            freezing.lock_and_reread(study)
            comparisons.extend(study)


def pin_revision(method: Method, revision: str) -> str:
    """Fix the model's revision for all of a method's images. The first worker to ask decides."""
    Method.objects.filter(pk=method.pk, revision="").update(revision=revision)
    method.refresh_from_db(fields=["revision"])
    return method.revision


def _next_position(study: Study) -> int:
    return study.methods.aggregate(last=Max("position", default=-1))["last"] + 1


def _check_sources(selector: Method, methods: dict[str, Method]) -> None:
    for source in selector.sources:
        if source not in methods:
            raise UserError(f"“{selector}” selects from an unknown method, “{source}”. {suggestion(source, methods)}")
        if methods[source].kind == Method.SELECT:
            raise UserError(f"“{selector}” selects from the selector “{source}”. Name the methods behind it instead.")
        if selector.sources.count(source) > 1:
            raise UserError(f"“{selector}” selects from “{source}” twice.")
