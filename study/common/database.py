"""Getting the database ready for use, and reading it at one instant."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
from filelock import FileLock

from study.errors import UserError

MIGRATION_LOCK = 0xD1971C
LARGE_TABLE_ROWS = 1000


def prepare() -> None:
    """Create or migrate the database, copying an embedded one first. Refuse one from a newer release."""
    with _alone():
        executor = MigrationExecutor(connection)
        refuse_newer(executor)
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return
        if connection.vendor == "sqlite":
            connection.cursor().execute("PRAGMA journal_mode=WAL")
            if executor.loader.applied_migrations:
                _copy_embedded()
        with changing_tables():
            migrate()


@contextmanager
def changing_tables() -> Iterator[None]:
    """One transaction, so that a process that is killed leaves the tables, and the record of them, as they were."""
    # SQLite changes tables within a transaction only if foreign keys were switched off before it began.
    with connection.constraint_checks_disabled(), transaction.atomic():
        yield


def migrate() -> None:
    if connection.vendor == "postgresql":  # It alters no table whose rows still wait to be checked.
        connection.cursor().execute("SET CONSTRAINTS ALL IMMEDIATE")
    call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
    if connection.vendor == "postgresql":
        _analyse_large_tables()


def _analyse_large_tables() -> None:
    """Until PostgreSQL has looked at a table that was just filled, it plans queries on it by guesswork.

    Small ones are left alone: it would take them to stay small, and prepare votes' statements without their indexes.
    """
    with connection.cursor() as cursor:
        for table in map(connection.ops.quote_name, connection.introspection.table_names()):
            cursor.execute(f"SELECT 1 FROM {table} OFFSET %s LIMIT 1", [LARGE_TABLE_ROWS])
            if cursor.fetchone():
                cursor.execute(f"ANALYZE {table}")


def refuse_newer(executor: MigrationExecutor) -> None:
    applied, known = executor.loader.applied_migrations, executor.loader.disk_migrations
    unknown = sorted(name for app, name in applied if app == "study" and (app, name) not in known)
    if unknown:
        raise UserError(
            f"This database was written by a newer release of Diptych (it has the migration {unknown[-1]}). "
            "Upgrade Diptych to open it. Nothing was changed."
        )


@contextmanager
def _alone() -> Iterator[None]:
    """Web servers and workers that start together must not migrate together."""
    if connection.vendor == "sqlite":
        with FileLock(settings.HOME / "migration.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK])


def _copy_embedded() -> None:
    original = Path(connection.settings_dict["NAME"])
    copy = original.with_name(f"{original.stem}-before-migration-{timezone.now():%Y%m%d-%H%M%S}.sqlite3")
    with closing(sqlite3.connect(copy)) as target:
        connection.connection.backup(target)


@contextmanager
def consistent_read() -> Iterator[None]:
    """Make every read inside see the same instant, without holding up votes."""
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "postgresql":
        with transaction.atomic():
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            yield
    else:
        connection.ensure_connection()  # Connecting sets the mode, so it has to come first.
        usual, connection.transaction_mode = connection.transaction_mode, "DEFERRED"  # type: ignore[attr-defined]
        try:
            with transaction.atomic():
                yield
        finally:
            connection.transaction_mode = usual  # type: ignore[attr-defined]
