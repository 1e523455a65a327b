"""Making the database agree with a study file, all at once or not at all."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from django.db import transaction

from study.actions import candidates, checks, deck, freezing, history, illustrations, images, methods, pools, studies
from study.common.progress import Progress, silent
from study.common.validation import suggestion
from study.config.studyfile import StudyFile
from study.errors import UserError
from study.inputs import diverse
from study.inputs.images import match_images
from study.inputs.prompts import PromptRow, read_prompts
from study.inputs.sources import Source
from study.models import Event, Method, Pool, Study

DIVERSE_1K = "diverse-1k"


@dataclass(frozen=True)
class Folder:
    """An import's stored images by prompt id, the prompts without any, and the files that were not used."""

    stored: dict[str, list[candidates.Stored]]
    missing: list[str]
    left_over: list[str]


@dataclass
class Applied:
    study: Study
    created: bool
    folders: dict[str, Folder]


def apply(file: StudyFile, progress: Progress = silent) -> Applied:
    """Files are read and stored first, so that the transaction is short and a running study is not held up."""
    rows = _own_prompts(file)
    pool = None if rows else _named_pool(file)
    texts = dict(pool.prompts.values_list("key", "text")) if pool else {row.id: row.text for row in rows}
    folders = _store_folders(file, texts, progress)
    references = pools.store_references(rows, progress)
    check_images = _store_checks(file, texts)
    pictures = illustrations.read_files(file.rules, file.folder, file.slug)
    with transaction.atomic():
        pool = pool or _own_pool(file, rows, references)
        applied = Applied(*_define(file, pool), folders)
        for name, folder in folders.items():
            candidates.import_images(applied.study.methods.get(name=name), folder.stored, replace=True)
        _supply_checks(applied.study, check_images)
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
        methods.remove_method(method)
    studies.update_study(study, pool, file.rules)
    for name, spec in sorted(file.methods.items(), key=lambda item: item[1].kind == Method.SELECT):
        methods.save_method(study, name, spec.kind, spec.settings)
    for method in gone.all():
        methods.remove_method(method)
    for position, name in enumerate(file.methods):
        study.methods.filter(name=name).update(position=position)
    methods.set_comparisons(study, file.compare)
    return study, created


def _own_prompts(file: StudyFile) -> list[PromptRow]:
    if not file.path(file.prompts).is_file():
        return []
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


def _named_pool(file: StudyFile) -> Pool:
    if pool := Pool.objects.filter(name=file.prompts).first():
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


def _store_folders(file: StudyFile, texts: dict[str, str], progress: Progress) -> dict[str, Folder]:
    """Every folder is matched before any is stored, so that a mistake shows at once. Each listing is then let go."""
    paths = {name: spec.settings["folder"] for name, spec in file.methods.items() if spec.settings.get("folder")}
    for name, path in paths.items():
        if not file.path(path).exists():
            raise UserError(f"“{name}” has no folder or zip at {_lacking(file.path(path), _holds_images)}")
    matchings = {name: match_images(file.path(path), texts) for name, path in paths.items()}
    folders = {}
    for name in paths:
        found = matchings.pop(name)
        folders[name] = Folder(candidates.store_files(found.matched, name, progress), found.missing, found.left_over)
    return folders


def _store_checks(file: StudyFile, texts: dict[str, str]) -> list[tuple[str, int, int]]:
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
        stored.append((check.prompt, good, bad))
    return stored


def _supply_checks(study: Study, wanted: list[tuple[str, int, int]]) -> None:
    if set(wanted) == checks.supplied(study):
        return
    if freezing.has_votes(study):
        raise freezing.refusal(study, "the images of its attention checks cannot change")
    deck.discard(study, study.items.checks().filter(supplied=True))
    checks.supply(study, set(wanted))
    history.record(study, Event.Kind.IMAGES, "Set the images of the attention checks")
    deck.refresh_after_commit(study)
