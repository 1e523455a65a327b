"""Inserting rows by the hundred thousand, where building a model for each would take most of the time."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connection, transaction
from django.db.models import Model

from study.common.progress import chunks

_SPELLED_OUT = {"DateTimeField", "DateField", "TimeField", "DecimalField", "DurationField", "UUIDField", "JSONField"}


@transaction.atomic(savepoint=False)
def insert(like: Model, columns: Sequence[str], rows: Iterable[Sequence[Any]], *, unless_there: bool = False) -> None:
    """Add rows that equal the unsaved `like` but for `columns`. With `unless_there`, a row that would clash is not."""
    fields = {field.attname: field for field in like._meta.concrete_fields}
    varying = [fields.pop(column) for column in columns]
    same = [field for field in fields.values() if not field.primary_key]
    constants = [field.get_db_prep_save(getattr(like, field.attname), connection) for field in same]
    spelled_out = [(at, field) for at, field in enumerate(varying) if field.get_internal_type() in _SPELLED_OUT]
    quote = connection.ops.quote_name
    target = f"{quote(like._meta.db_table)} ({', '.join(quote(str(field.column)) for field in varying + same)})"
    for chunk in chunks([*row, *constants] for row in rows):
        for at, field in spelled_out:
            for row in chunk:
                row[at] = field.get_db_prep_save(row[at], connection)
        _send(target, chunk, unless_there)


def _send(target: str, rows: list[list[Any]], unless_there: bool) -> None:
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql" and not unless_there:
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            marks = ", ".join(["%s"] * len(rows[0]))
            on_clash = " ON CONFLICT DO NOTHING" if unless_there else ""
            cursor.executemany(f"INSERT INTO {target} VALUES ({marks}){on_clash}", rows)
