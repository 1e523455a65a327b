"""Checking a backup and making it this installation's data, all at once or not at all."""

import json
from pathlib import Path

from django.contrib.auth import get_user_model
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model

from study.common import bulk, database
from study.common.parallel import finish, in_threads
from study.common.progress import Progress, silent, tracked
from study.errors import UserError
from study.media import storage
from study.models import Pool, Worker
from study.models.jobs import LEASE
from study.publish.backup import reading
from study.publish.backup.manifest import Manifest


def restore(path: Path, progress: Progress = silent, *, overwrite: bool = False) -> Manifest:
    """Replace the database with the backup's, and add its images to storage."""
    _require_room(overwrite)
    manifest = reading.check(path, progress)
    with database.changing_tables():
        _require_room(overwrite)
        models = _rebuild(manifest)
        try:
            _load_tables(path, manifest, models, progress)
        except (IntegrityError, DataError, ValueError, LookupError) as error:
            raise reading.damaged(path, f"its tables do not fit together: {str(error).splitlines()[0]}") from None
        database.migrate()
        stored = in_threads(lambda file: storage.write(*file), reading.files(path), batch=4)
        finish(tracked(stored, "Restoring images", manifest.files, progress))
    return manifest


def _require_room(overwrite: bool) -> None:
    # Every study has a pool.
    if not (Pool.objects.exists() or get_user_model().objects.exists()):
        return
    if not overwrite:
        raise UserError(
            "This installation already has data, which restoring would overwrite. Restore into an empty one (set "
            "DIPTYCH_HOME or DATABASE_URL), or back this one up and then add --force."
        )
    if Worker.objects.alive().exists():
        raise UserError(
            "Diptych is running here, and would write into the restored data. Stop the site and its workers, and "
            f"restore again. One that was killed counts as running for {LEASE.seconds} seconds."
        )


def _rebuild(manifest: Manifest) -> dict[str, type[Model]]:
    """Replace our tables with empty ones as the backup's release had them, and return their models by table."""
    with connection.schema_editor() as editor:
        for table in connection.introspection.django_table_names(only_existing=True):
            editor.execute(editor.sql_delete_table % {"table": editor.quote_name(table)})
    MigrationRecorder(connection).flush()
    executor = MigrationExecutor(connection)
    everything = executor.migration_plan(executor.loader.graph.leaf_nodes())
    plan = [step for step in everything if (step[0].app_label, step[0].name) in manifest.migrations]
    models = executor.migrate(manifest.migrations, plan).apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in models if not model._meta.proxy}


def _load_tables(path: Path, manifest: Manifest, models: dict[str, type[Model]], progress: Progress) -> None:
    if connection.vendor == "postgresql":
        connection.cursor().execute("SET CONSTRAINTS ALL DEFERRED")  # Migrating made some of them immediate.
    done, total = 0, sum(table.rows for table in manifest.tables.values())
    for name, lines in reading.tables(path, manifest):
        table = manifest.tables[name]
        for line in lines:
            rows = json.loads(line)
            bulk.insert(models[name](), table.columns, rows)
            done += len(rows)
            progress("Restoring the database", done, total)
        found = models[name]._base_manager.count()
        if found != table.rows:
            raise ValueError(f"{name} has {found:,} of its {table.rows:,} rows")
    connection.check_constraints()
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
            cursor.execute(statement)
