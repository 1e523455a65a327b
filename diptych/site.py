"""An installation of Diptych, here or elsewhere."""

import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from diptych.connection import JSON, Connection, Error
from diptych.prompts import FILE_KEYS, Photos, Prompts, as_records, is_file
from diptych.study import Study, path_of, with_files
from diptych.uploads import Image


def connect(url: str | None = None, token: str | None = None) -> "Site":
    """This machine's home, which needs no running server, or the site at `url`.

    The token may also come from the environment variable DIPTYCH_TOKEN.
    """
    if url is None and token is None:
        return Site(Connection(None))
    parts = urlsplit(url or "")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise Error(f"A site's address looks like https://study.example.org, not “{url or ''}”.")
    token = (token or os.environ.get("DIPTYCH_TOKEN", "")).strip()
    if not (token.isascii() and token.isprintable() and token):
        raise Error("Give a token, or set DIPTYCH_TOKEN. The site's console makes one under Account.")
    return Site(Connection(f"{parts.scheme}://{parts.netloc}", token))


class Site:
    """`connection.call` reaches any route of the API."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def __repr__(self) -> str:
        where = self.connection.url
        return f"<diptych.Site {f'{where} as ' + self.connection.account['user'] if where else 'on this machine'}>"

    def create_study(
        self,
        slug: str,
        prompts: Prompts,
        *,
        photos: Photos = None,
        files: Mapping[str, Image] | None = None,
        **keys: Any,
    ) -> Study:
        """A new draft or, if it exists with these prompts and settings, that study. `keys` are the study file's.

        `prompts` are texts by id, a list of texts, a file of prompts or a pool's name. `photos` are reference photos
        by prompt id. `files` are the images that instructions, practice trials and attention checks name.
        """
        if isinstance(prompts, str) and not is_file(prompts):
            if photos is not None:
                raise Error(f"There is no file of prompts at {prompts}, and a pool has its own photos.")
            keys["pool"] = prompts
        else:
            reading = {key: keys.pop(key) for key in FILE_KEYS if key in keys}
            keys["prompts"] = as_records(self.connection, prompts, photos, **reading)
        body = with_files(self.connection, files, keys | {"slug": slug})
        return Study(self.connection, self.connection.call("POST", "/studies", body))

    def study(self, slug: str) -> Study:
        return Study(self.connection, self.connection.call("GET", path_of(slug)))

    def studies(self) -> list[Study]:
        return [Study(self.connection, each) for each in self.connection.pages("/studies")]

    def create_pool(
        self, name: str, prompts: Prompts, *, photos: Photos = None, source: str = "", licence: str = ""
    ) -> JSON:
        """Prompts that several studies can share: give `create_study` the pool's name."""
        records = as_records(self.connection, prompts, photos)
        body = {"name": name, "prompts": records, "source": source, "licence": licence}
        return self.connection.call("POST", "/pools", body)

    def pools(self) -> list[JSON]:
        return list(self.connection.pages("/pools"))
