"""Plain SQL for the few statements that run on every vote, where the ORM would cost more than the database does."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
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
    if is_embedded():
        for statement in statements:
            run(*statement)
        return
    connection: Any = connections[DEFAULT_DB_ALIAS]
    connection.ensure_connection()
    # These statements differ in length from call to call, so they are not worth preparing.
    with connection.wrap_database_errors, connection.connection.pipeline():
        cursor = connection.Database.RawCursor(connection.connection)
        for text, params in statements:
            cursor.execute(_numbered(text), params, prepare=False)
        if not durable:
            cursor.execute("SET LOCAL synchronous_commit = off")


@lru_cache(maxsize=256)
def _numbered(statement: str) -> str:
    """With $1, $2 and so on for %s. psycopg would do this itself, but afresh each time for so many placeholders."""
    return statement % tuple(f"${number}" for number in range(1, statement.count("%s") + 1))


def marks(count: int) -> str:
    return ", ".join(["%s"] * count)
