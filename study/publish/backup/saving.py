"""Writing a backup while the site runs."""

import json
import zipfile
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from django.apps import apps
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model
from django.utils import timezone

from study.common import database
from study.common.parallel import in_threads
from study.common.progress import Progress, chunks, silent, tracked
from study.media import originals, storage
from study.models import Image, Study
from study.publish.backup.manifest import FORMAT, NAME, Manifest, Table, table_member
from study.publish.exports.destination import new_file
from study.queries.availability import rendition_paths

ROWS_PER_LINE = 2000

# Sessions let people in, throttles derive from network addresses, and the rest is of no use elsewhere.
_PASSING = {"sessions.Session", "study.JobRequest", "study.CachedResults", "study.Throttle", "study.Worker"}


@dataclass(frozen=True)
class Saved:
    """`lost` names the original images that storage no longer holds intact, and that the archive therefore lacks."""

    manifest: Manifest
    lost: list[str]


def save(out: Path, progress: Progress = silent) -> Saved:
    """The archive holds panel ids and password hashes, so only its owner can read it."""
    with (
        new_file(out, mode=0o600) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with database.consistent_read():
            created_at = timezone.now()
            migrations = sorted(MigrationRecorder(connection).applied_migrations())
            tables = _write_tables(archive, progress)
            names = _file_names()
        # Files are complete before a row names them, so they can be read afterwards.
        absent = _write_files(archive, names, progress)
        manifest = Manifest(
            format=FORMAT,
            diptych=version("diptych"),
            created_at=created_at,
            migrations=migrations,
            tables=tables,
            files=len(names) - len(absent),
        )
        archive.writestr(NAME, manifest.model_dump_json(indent=1))
    # An image that was withheld from the start has no rendition, and lacks nothing.
    return Saved(manifest, [name for name in absent if name.startswith(originals.FOLDER)])


def _write_tables(archive: zipfile.ZipFile, progress: Progress) -> dict[str, Table]:
    models: list[type[Model]] = [
        model
        for model in apps.get_models(include_auto_created=True)
        if not model._meta.proxy and model._meta.label not in _PASSING
    ]
    tables = {
        model._meta.db_table: Table(
            columns=[field.attname for field in model._meta.concrete_fields], rows=model._base_manager.count()
        )
        for model in models
    }
    done, total = 0, sum(table.rows for table in tables.values())
    for model, (name, table) in zip(models, tables.items(), strict=True):
        rows = model._base_manager.order_by("pk").values_list(*table.columns).iterator(ROWS_PER_LINE)
        with archive.open(table_member(name), "w", force_zip64=True) as member:
            for batch in chunks(rows, ROWS_PER_LINE):
                member.write(json.dumps(batch, default=str, separators=(",", ":")).encode() + b"\n")
                done += len(batch)
                progress("Saving the database", done, total)
    return tables


def _file_names() -> list[str]:
    names = [originals.path(*row) for row in Image.objects.values_list("sha256", "extension").iterator()]
    for study in Study.objects.all():
        names += rendition_paths(study)
    return sorted(names)


def _write_files(archive: zipfile.ZipFile, names: list[str], progress: Progress) -> list[str]:
    absent = []
    contents = tracked(in_threads(_intact, names, batch=4), "Saving images", len(names), progress)
    for name, data in zip(names, contents, strict=True):
        if data is None:
            absent.append(name)
        else:
            archive.writestr(name, data, zipfile.ZIP_STORED)
    return absent


def _intact(name: str) -> bytes | None:
    try:
        data = storage.read(name)
    except FileNotFoundError:
        return None
    return data if originals.is_intact(name, data) else None
