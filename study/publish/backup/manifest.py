"""What an archive says about itself."""

import json
from datetime import datetime

from pydantic import BaseModel, field_validator

from study.errors import UserError

NAME = "manifest.json"
FORMAT = 1  # Of the archive. The migrations in its manifest say which stored format its tables have.
# Stored format 1 has Django's admin, whose one table was always empty.
ADMIN_APP, ADMIN_TABLE = "admin", "django_admin_log"


class Table(BaseModel):
    columns: list[str]
    rows: int


class Manifest(BaseModel):
    format: int
    diptych: str
    created_at: datetime
    migrations: list[tuple[str, str]]
    tables: dict[str, Table]
    files: int

    @field_validator("migrations")
    @classmethod
    def _without_admin(cls, migrations: list[tuple[str, str]]) -> list[tuple[str, str]]:
        return [(app, name) for app, name in migrations if app != ADMIN_APP]


def table_member(table: str) -> str:
    return f"tables/{table}.jsonl"


def read_manifest(data: bytes, name: str) -> Manifest:
    try:
        fields = json.loads(data)
        if fields["format"] > FORMAT:
            raise UserError(
                f"{name} has backup format {fields['format']}, from a newer release of Diptych. Upgrade to restore it."
            )
        return Manifest.model_validate(fields)
    except (KeyError, TypeError, ValueError):
        raise UserError(f"{name} is not a Diptych backup: it has no valid {NAME}.") from None
