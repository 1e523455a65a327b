"""The example pictures that a study's instructions, consent text and practice show."""

import base64
import hashlib
from collections.abc import Mapping
from pathlib import Path

from django.db import transaction

from study.actions import history
from study.config.markdown import is_address, pictures_in
from study.config.rules import Rules
from study.errors import UserError
from study.models import Event, Illustration, Study

LONGEST_SIDE = 1280
MOST = 170  # Thirty for the texts, and all that the longest practice can show.
MAX_BYTES = 20 * 10**6


def named(rules: Rules) -> list[str]:
    """The pictures that the rules' texts and practice trials show."""
    practised = rules.practice.pictures if rules.practice else []
    return list(dict.fromkeys([*pictures_in(rules.instructions), *pictures_in(rules.consent), *practised]))


def check(names: list[str]) -> None:
    for name in names:
        if is_address(name):
            raise UserError(
                f"The picture “{name[:80]}” is on another site, and raters' pages load nothing from other sites. "
                "Save it as a file, and name that."
            )
        if len(name) > 255:
            raise UserError(f"The name of the picture “{name[:80]}…” is longer than 255 characters.")
    if len(names) > MOST:
        raise UserError(f"The instructions, the consent text and the practice can show {MOST} pictures at most.")


def prepare(data: bytes, name: str) -> bytes:
    """A JPEG without metadata that a phone loads quickly."""
    from study.media import thumbnails  # It brings Pillow, which serving raters does without.

    return thumbnails.make(data, name, LONGEST_SIDE)


def read_files(rules: Rules, folder: Path, slug: str) -> dict[str, bytes]:
    """The pictures beside a study file. One that the study has already needs no file."""
    found, names = {}, named(rules)
    check(names)
    for name in names:
        path = folder / name
        if path.is_file():
            if path.stat().st_size > MAX_BYTES:
                raise UserError(f"The picture {path} is larger than the limit of {MAX_BYTES // 10**6} MB.")
            found[name] = prepare(path.read_bytes(), str(path))
        elif not Illustration.objects.filter(study__slug=slug, name=name).exists():
            where = "practice" if rules.practice and name in rules.practice.pictures else "text for raters"
            raise UserError(f"The {where} shows the picture “{name}”, but there is no file at {path}.")
    return found


@transaction.atomic
def store(study: Study, pictures: Mapping[str, bytes]) -> None:
    """Those of earlier wordings stay, since raters keep the instructions that they joined under."""
    for name, jpeg in pictures.items():
        digest = hashlib.blake2b(jpeg, digest_size=16).hexdigest()
        if not study.illustrations.filter(name=name, digest=digest).exists():
            fields = {"digest": digest, "jpeg": base64.b64encode(jpeg).decode()}
            Illustration.objects.update_or_create(study=study, name=name, defaults=fields)
            history.record(study, Event.Kind.SETTINGS, f"Stored the example picture “{name}”")


@transaction.atomic
def remove(picture: Illustration) -> None:
    practice = picture.study.rules.practice
    if practice and picture.name in practice.pictures:
        raise UserError(f"The practice shows “{picture.name}”. Take it out of the practice first.")
    picture.delete()
    history.record(picture.study, Event.Kind.SETTINGS, f"Removed the example picture “{picture.name}”")


def stored(study: Study) -> dict[str, bytes]:
    return {name: base64.b64decode(jpeg) for name, jpeg in study.illustrations.values_list("name", "jpeg")}
