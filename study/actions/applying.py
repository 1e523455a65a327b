"""Making the database agree with a study file, all at once or not at all."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from django.conf import settings
from django.db import transaction
from django.db.models import F

from analysis.errors import InputError
from study.actions import (
    candidates,
    checks,
    cleanup,
    deck,
    freezing,
    history,
    illustrations,
    images,
    methods,
    pools,
    studies,
)
from study.common.progress import Progress, silent
from study.common.validation import suggestion
from study.config.studyfile import StudyFile
from study.errors import UserError
from study.inputs import diverse
from study.inputs.images import Matching, match_images
from study.inputs.names import Names, words
from study.inputs.naming import Evidence, Moved, Naming, Reading, Unclear
from study.inputs.prompts import PromptFile, PromptRow, read_prompts
from study.inputs.sources import Source
from study.models import Event, Method, Pool, Slot, Study
from study.queries import imports

DIVERSE_1K = "diverse-1k"


@dataclass(frozen=True)
class Folder:
    """An import's stored images by prompt id, the prompts without any, and the files that were not used."""

    stored: dict[str, list[candidates.Stored]]
    missing: list[str]
    left_over: list[str]
    matched_by: list[Evidence]
    counting: dict[str, Any]


@dataclass
class Applied:
    study: Study
    created: bool
    folders: dict[str, Folder]
    notes: list[str]


@images.importing_files()
def apply(file: StudyFile, progress: Progress = silent, *, rematch: bool = False) -> Applied:
    """Files are read and stored first, so that the transaction is short and a running study is not held up.

    `rematch` lets images go to other texts than they were imported for.
    """
    cleanup.drop_partial_files()
    own = _own_prompts(file)
    pool = None if own else _named_pool(file)
    rows = own.rows if own else []
    names = imports.names_of(pool) if pool else Names.of(rows)
    _refuse_frozen_prompts(file, rows, names)
    folders = _store_folders(file, names, {} if rematch else _earlier_texts(file, pool), progress)
    references = pools.store_references(rows, progress)
    check_images = _store_checks(file, names.prompts, rematch)
    pictures = illustrations.read_files(file.rules, file.folder, file.slug)
    with transaction.atomic():
        pool = pool or _own_pool(file, rows, references)
        if dict(pool.prompts.values_list("key", "text")) != names.prompts:
            raise UserError(f"The pool “{pool}” was edited during the import, so nothing was changed. Try again.")
        _require_photos(file, pool)
        applied = Applied(*_define(file, pool), folders, own.notes if own else [])
        for name, folder in folders.items():
            method = applied.study.methods.get(name=name)
            candidates.import_images(method, folder.stored, replace=True)
            candidates.remember_counting(method, folder.counting)
        supply_checks(applied.study, check_images)
        illustrations.store(applied.study, pictures)
    return applied


@transaction.atomic
def define(file: StudyFile, pool: Pool) -> Study:
    """Apply only what the file itself says, reading no other file. The console's uploads come this way."""
    return _define(file, pool)[0]


def fetch_diverse(base_url: str = diverse.DEFAULT) -> pools.Imported:
    rows = diverse.fetch(settings.HOME / "downloads", base_url)
    return pools.import_prompts(DIVERSE_1K, rows, {}, source=diverse.SOURCE, licence=diverse.LICENCE)


def _define(file: StudyFile, pool: Pool) -> tuple[Study, bool]:
    study = Study.objects.filter(slug=file.slug).first()
    created = study is None
    study = study or studies.create_study(file.slug, pool, file.rules)
    gone = study.methods.exclude(name__in=file.methods)
    for method in gone.filter(kind=Method.SELECT):
        methods.drop_method(method)
    if "prompts" in studies.update_study(study, pool, file.rules, compare=False):
        cleanup.drop_images_after_commit()
    for name, spec in sorted(file.methods.items(), key=lambda item: item[1].kind == Method.SELECT):
        methods.save_method(study, name, spec.kind, spec.settings)
    for method in gone.all():
        methods.drop_method(method)
    for position, name in enumerate(file.methods):
        study.methods.filter(name=name).update(position=position)
    methods.set_comparisons(study, file.compare, file.retired)
    return study, created


def _require_photos(file: StudyFile, pool: Pool) -> None:
    showing = [each.name for each in file.rules.asked if each.show_reference]
    if showing and not pool.prompts.filter(reference__isnull=False).exists():
        raise UserError(
            f"The criterion “{showing[0]}” has show_reference = true, but no prompt has a reference photo. "
            'Name their folder, as in photos = "sources".'
        )


def _own_prompts(file: StudyFile) -> PromptFile | None:
    path = file.path(file.prompts)
    # A folder that merely has a pool's name, such as the one that its files came in, does not stand for that pool.
    is_pool = file.prompts == DIVERSE_1K or Pool.objects.filter(name=file.prompts).exists()
    if not path.is_file() and (is_pool or not path.is_dir()):
        return None
    return read_prompts(
        file.path(file.prompts),
        questions=file.path(file.questions) if file.questions else None,
        column=file.prompt_column,
        photos=file.path(file.photos) if file.photos else None,
        longest=file.longest_caption,
    )


def _own_pool(file: StudyFile, rows: list[PromptRow], references: dict[str, int]) -> Pool:
    name, mark = f"{file.slug}-prompts", Pool.OF_STUDY + file.slug
    if Pool.objects.filter(name=name).exclude(studies__slug=file.slug).exclude(source=mark).exists():
        raise UserError(f"This study's prompts would go into the pool “{name}”, which is in use. Choose another slug.")
    pool = pools.import_prompts(name, rows, references, replace=True).pool
    if not pool.credit:
        credit = diverse.credit(file.path(file.prompts), "", pool.licence)
        pools.set_credit(pool, credit["source"] or mark, credit["licence"])
    return pool


def _refuse_frozen_prompts(file: StudyFile, rows: list[PromptRow], names: Names) -> None:
    """Where votes rule the new prompts out, say that before any advice on matching images to them."""
    study = Study.objects.filter(slug=file.slug).first()
    if rows and study and freezing.has_votes(study) and imports.names_of(study.pool).prompts != names.prompts:
        with transaction.atomic():
            _own_pool(file, rows, {})
            transaction.set_rollback(True)


def _named_pool(file: StudyFile) -> Pool:
    pool = Pool.objects.filter(name=file.prompts).first()
    if pool:
        return pool
    if file.prompts == DIVERSE_1K:
        return fetch_diverse().pool
    if Path(file.prompts).suffix:
        raise UserError(f"There is no file of prompts at {_lacking(file.path(file.prompts), _holds_prompts)}")
    pool_names = [*Pool.objects.values_list("name", flat=True), DIVERSE_1K]
    raise UserError(f"There is no pool or file called “{file.prompts}”. {suggestion(file.prompts, pool_names)}")


def _lacking(path: Path, fits: Callable[[Path], bool]) -> str:
    """A path at which there is nothing, and what near it may have been meant."""
    near = path.resolve().parent.glob("[!.]*")
    names = sorted(other.name for other in near if fits(other))
    return f"{path.resolve()}. {suggestion(path.name, names) if names else 'Put it there, or change the study file.'}"


def _holds_prompts(path: Path) -> bool:
    return path.is_file() and path.suffix not in (".toml", ".zip")


def _holds_images(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip"


def _earlier_texts(file: StudyFile, pool: Pool | None) -> dict[str, list[str]]:
    """From the pool that the file names, and from the one that its study has had so far."""
    earlier: dict[str, list[str]] = {}
    for each in dict.fromkeys([pool, *Pool.objects.filter(studies__slug=file.slug)]):
        earlier |= imports.earlier_texts(each, file.slug) if each else {}
    return earlier


def _store_folders(
    file: StudyFile, names: Names, earlier: dict[str, list[str]], progress: Progress
) -> dict[str, Folder]:
    """Every folder is matched before any is stored, so that all mistakes show at once. Each listing is then let go."""
    paths = {name: spec.settings["folder"] for name, spec in file.methods.items() if spec.settings.get("folder")}
    for name, path in paths.items():
        if not file.path(path).exists():
            raise UserError(f"“{name}” has no folder or zip at {_lacking(file.path(path), _holds_images)}")
    matchings: dict[str, Matching] = {}
    faults: dict[str, InputError] = {}
    for name, path in paths.items():
        try:
            naming = Naming.of(file.methods[name].settings)
            matchings[name] = match_images(file.path(path), names, naming, earlier=earlier, progress=progress)
        except InputError as error:
            faults[name] = error
    faults |= _of_unknown_age(file, matchings, earlier)
    if faults:
        raise InputError("\n\n".join(_explained(error, name, paths[name]) for name, error in faults.items()))
    folders = {}
    for name, path in paths.items():
        found = matchings.pop(name)
        try:
            stored = candidates.store_files(found, name, file.rules, progress)
        except InputError as error:
            raise InputError(_explained(error, name, path)) from None
        folders[name] = Folder(stored, found.missing, found.left_over, found.matched_by, found.counting)
    return folders


def _of_unknown_age(file: StudyFile, matchings: dict[str, Matching], earlier: Container[str]) -> dict[str, InputError]:
    """Where one method's numbers are those of an older list of prompts, a new method's may be too."""
    older = [name for name, spec in file.methods.items() if spec.settings.get("match_by") == "earlier"]
    faults: dict[str, InputError] = {}
    for name, found in matchings.items() if older else ():
        stated = any(file.methods[name].settings[key] is not None for key in ("numbers", "first_number"))
        if found.counting and not stated and not any(sha256 in earlier for sha256 in found.hashes.values()):
            faults[name] = Unclear(
                f"They have only numbers, and those of “{older[0]}” belong to an older list of the prompts. "
                "If these do too, add a metadata.csv with the columns file_name and prompt.",
                [Reading("they are numbered by the prompts as they are now", found.counting)],
            )
    return faults


def _explained(error: InputError, method: str, folder: str) -> str:
    lines = [f"The images of “{method}” in {folder}: {error}"]
    if isinstance(error, Moved):
        lines.append("- If the images were made for the prompts as they are now, run `diptych apply --rematch` once.")
    if isinstance(error, Unclear) and error.readings:
        lines.append(f"Such a key goes under [methods.{tomlkit.key(method).as_string()}] in the study file.")
    return "\n".join(lines)


def _store_checks(file: StudyFile, texts: Mapping[str, str], rematch: bool) -> list[tuple[str, int, int]]:
    supplied = Slot.objects.filter(item__study__slug=file.slug, item__supplied=True, slot=F("item__right_slot"))
    earlier = {(image, words(text)) for image, text in supplied.values_list("image", "item__prompt__text")}
    stored = []
    for check in file.rules.checks.pairs if file.rules.checks else []:
        if check.prompt not in texts:
            raise UserError(f"An attention check names the prompt id “{check.prompt}”, which the pool lacks.")
        paths = file.path(check.good), file.path(check.bad)
        (good, _), (bad, _) = images.add_files(
            [Source(str(path), path.stat().st_size, path.read_bytes) for path in paths]
        )
        if good == bad:
            raise UserError(f"The attention check for prompt {check.prompt} has the same image on both sides.")
        if not rematch and good in dict(earlier) and (good, words(texts[check.prompt])) not in earlier:
            raise UserError(
                f"{check.good} was an attention check for another text than prompt {check.prompt} has now. "
                "Correct the check's prompt id or, if it is right, run `diptych apply --rematch` once."
            )
        stored.append((check.prompt, good, bad))
    return stored


def supply_checks(study: Study, wanted: list[tuple[str, int, int]]) -> None:
    if set(wanted) == checks.supplied(study):
        return
    if freezing.has_votes(study):
        raise freezing.refusal(study, "the images of its attention checks cannot change")
    deck.discard(study, study.items.checks().filter(supplied=True))
    checks.supply(study, set(wanted))
    images.arrived(image for _, *both in wanted for image in both)
    cleanup.drop_images_after_commit()
    history.record(study, Event.Kind.IMAGES, "Set the images of the attention checks")
    deck.refresh_after_commit(study)
