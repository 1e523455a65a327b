"""Defining a study's methods and comparisons."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from typing import Any

from django.db import transaction
from django.db.models import Max

from analysis.wording import listed
from study.actions import candidates, cleanup, deck, freezing, history, pinning
from study.common.progress import chunks
from study.common.validation import suggestion
from study.config import recipes
from study.errors import UserError
from study.models import Arm, Comparison, Event, Item, Method, Output, Study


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
    freezing.lock(study)
    recipes.method_settings(name, method.kind, method.settings)
    if name == before:
        return
    if study.methods.filter(name=name).exists():
        raise UserError(f"The study “{study}” already has a method called “{name}”.")
    if before in freezing.voted_methods(study):
        raise freezing.refusal(study, f"the method “{method}” cannot be renamed")
    method.name = name
    method.save(update_fields=["name"])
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
    study = method.study
    freezing.lock(study)
    if method.name in freezing.voted_methods(study):
        raise freezing.refusal(study, f"the method “{method}” cannot be removed")
    for other in study.methods.all():
        if method.name in other.sources:
            raise UserError(f"The method “{method}” cannot be removed while “{other}” selects from it.")
    set_comparisons(study, [names for names in study.arms().values() if method.name not in names])
    before = {"name": method.name, "kind": method.kind} | method.settings
    history.record(study, Event.Kind.METHOD, f"Removed the method “{method}”", before)
    deck.discard_checks(study, method.outputs.values("image"))
    method.delete()
    cleanup.drop_images_after_commit()
    deck.refresh_after_commit(study)


@transaction.atomic
def set_comparisons(study: Study, pairs: Sequence[tuple[str, ...]] | None) -> None:
    """Compare these methods, by name and in this order, or with None every two."""
    freezing.lock(study)
    methods = {method.name: method for method in study.methods.all()}
    existing = {names: comparison for comparison, names in study.arms().items()}
    voted = freezing.voted_comparisons(study)
    if pairs is None:
        fixed = {pair for pair, comparison in existing.items() if comparison in voted}
        pairs = [(b, a) if (b, a) in fixed else (a, b) for a, b in combinations(methods, 2)]
    _check_comparisons(pairs, methods)
    if list(pairs) == list(existing):
        return
    for pair, comparison in existing.items():
        if pair in pairs:
            continue
        if comparison in voted:
            raise freezing.refusal(study, f"the comparison {' vs '.join(pair)} cannot be removed or turned round")
        deck.discard(study, Item.objects.filter(comparison=comparison))
        Comparison.objects.filter(pk=comparison).delete()
    for position, pair in enumerate(pairs):
        if pair in existing:
            Comparison.objects.filter(pk=existing[pair]).update(position=position)
        else:
            new = study.comparisons.create(position=position)
            Arm.objects.bulk_create(Arm(comparison=new, slot=at, method=methods[name]) for at, name in enumerate(pair))
    text = f"Set the comparisons to {listed([' vs '.join(pair) for pair in pairs], 12) if pairs else 'none'}"
    history.record(study, Event.Kind.COMPARISONS, text, {"compare": list(existing)}, {"compare": pairs})
    deck.refresh_after_commit(study)


@contextmanager
def comparing_all(study: Study) -> Iterator[None]:
    """If every two methods are compared, keep it so for those added inside. Comparisons chosen by hand stay."""
    count = study.methods.count()
    pairs = list(study.arms().values())
    yield
    if len(pairs) == count * (count - 1) // 2:
        every = combinations(study.methods.values_list("name", flat=True), 2)
        set_comparisons(study, pairs + [(a, b) for a, b in every if (a, b) not in pairs and (b, a) not in pairs])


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


def _check_comparisons(pairs: Sequence[tuple[str, ...]], methods: dict[str, Method]) -> None:
    seen = set()
    for a, b in pairs:
        for name in (a, b):
            if name not in methods:
                raise UserError(f"A comparison names an unknown method, “{name}”. {suggestion(name, methods)}")
        if a == b:
            raise UserError(f"“{a}” is compared with itself.")
        both = frozenset((a, b))
        if both in seen:
            raise UserError(f"“{a}” and “{b}” are compared twice.")
        seen.add(both)
