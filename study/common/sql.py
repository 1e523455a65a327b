"""Plain SQL for the few statements that run on every vote, where the ORM would cost more than the database does."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connections

Statement = tuple[str, Sequence[Any]]
"""SQL with %s placeholders, and their values."""

_turn = threading.RLock()


def is_embedded() -> bool:
    return settings.DATABASES[DEFAULT_DB_ALIAS]["ENGINE"].endswith("sqlite3")


def turn() -> AbstractContextManager[Any]:
    """Queue this process's writers. SQLite would have them sleep and retry, which leaves some waiting for seconds."""
    return _turn if is_embedded() else nullcontext()


def run(statement: str, params: Sequence[Any] = ()) -> Any:
    """Run a statement with %s placeholders and return its cursor. PostgreSQL plans each statement once."""
    connection = connections[DEFAULT_DB_ALIAS]
    connection.ensure_connection()
    with connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            # Django's own cursors fill in parameters on the client, which rules out prepared statements.
            cursor = connection.Database.Cursor(connection.connection)  # type: ignore[attr-defined]
        else:
            cursor = connection.create_cursor()
        return cursor.execute(statement, params)


def run_all(statements: Sequence[Statement], *, durable: bool = True) -> None:
    """Run statements in one round trip.

    Unless `durable`, PostgreSQL commits the transaction without waiting for the disk. Its next ordinary commit does.
    """
    if not is_embedded():
        texts = [text for text, _ in statements]
        if not durable:
            texts.append("SET LOCAL synchronous_commit = off")
        statements = [(";".join(texts), [value for _, params in statements for value in params])]
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        for text, params in statements:
            cursor.execute(text, params)


def marks(count: int) -> str:
    return ", ".join(["%s"] * count)
