"""What an archive says about itself."""

import json
from datetime import datetime

from pydantic import BaseModel

from study.errors import UserError

NAME = "manifest.json"
FORMAT = 1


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
