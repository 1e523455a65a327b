"""Reading the environment variables that configure an installation."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

import dj_database_url
from platformdirs import user_data_path

from study.common.files import whole_file
from study.errors import UserError


def text(name: str, default: str = "") -> str:
    """The variable's value, or the contents of the file that NAME_FILE names (as Docker secrets arrive)."""
    file = os.environ.get(f"{name}_FILE")
    if file:
        return Path(file).read_text().strip()
    return os.environ.get(name, "").strip() or default


def number(name: str, default: int) -> int:
    value = text(name, str(default))
    if not value.isdecimal():
        raise UserError(f"{name} must be a whole number, not “{value}”.")
    return int(value)


def switch(name: str) -> bool:
    value = text(name, "false").lower()
    if value not in {"true", "false", "1", "0"}:
        raise UserError(f"{name} must be true or false, not “{value}”.")
    return value in {"true", "1"}


def database(url: str) -> dict[str, Any]:
    """Django's settings for the database at `url`. The error leaves the address out, since it holds a password."""
    with suppress(ValueError):
        found = dj_database_url.parse(url)
        if url.startswith(("postgres://", "postgresql://", "sqlite://")) and found["NAME"] not in ("", ":memory:"):
            return dict(found)
    raise UserError(
        "DATABASE_URL must look like postgres://user:password@host/name, with any punctuation in the password "
        "percent-encoded. Unset it to use SQLite."
    )


def home() -> Path:
    """The owner-only folder that holds the embedded database, the images and the secret key."""
    path = Path(text("DIPTYCH_HOME") or user_data_path("diptych", appauthor=False)).expanduser().resolve()
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


def secret_key() -> str:
    key = text("DIPTYCH_SECRET_KEY")
    if key:
        return key
    path = home() / "secret-key"
    if not path.exists():
        # A web server and a worker may start together; both then read the winner's key.
        with suppress(FileExistsError), whole_file(path, mode=0o600, replace=False) as file:
            file.write(secrets.token_urlsafe(48).encode())
    return path.read_text().strip()
