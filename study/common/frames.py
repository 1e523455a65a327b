"""Reading many rows as a table."""

from typing import Any

import polars as pl
from django.db import connection
from django.db.models import QuerySet


def frame(rows: QuerySet[Any], schema: dict[str, Any]) -> pl.DataFrame:
    """The fields that `schema` names as a table, read in pieces and without the ORM's cost per row."""
    pieces = [pl.DataFrame(schema=schema)]
    with connection.chunked_cursor() as cursor:
        cursor.execute(*rows.values_list(*schema).query.sql_with_params())
        while piece := cursor.fetchmany(50_000):
            pieces.append(pl.DataFrame(piece, schema=schema, orient="row"))
    return pl.concat(pieces, rechunk=True)
