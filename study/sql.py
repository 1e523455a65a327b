"""Plain SQL for the few statements that run on every vote, where the ORM would cost more than the database does."""

from collections.abc import Sequence
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections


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


def marks(count: int, mark: str = "%s") -> str:
    return ", ".join([mark] * count)
