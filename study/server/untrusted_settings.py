"""Keeping a form or an uploaded study file from making a worker read a path, run a program or call a URL.

Such settings pass only where they equal what the command line has set.
"""

import re
from typing import Any

from generation import shapes
from study.config.recipes import config_of
from study.config.rules import Rules
from study.config.studyfile import StudyFile
from study.errors import UserError
from study.models import Study

JSON = dict[str, Any]

_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]*"
_BY_COMMAND = "can be set only from the command line"


def check_settings(where: str, settings: JSON, before: JSON) -> None:
    """The settings of a method, a scorer or the question writer."""
    for key in ("command", "directory", "endpoint", "key_variable"):
        if settings.get(key) and settings[key] != before.get(key):
            raise UserError(f"The {key.replace('_', ' ')} of {where} {_BY_COMMAND}.")
    for key, value in settings.items():
        if not value or value == before.get(key):
            continue
        if (key in ("model", "lora") or key.endswith("_model")) and not _matches(rf"{_NAME}/{_NAME}", value):
            raise UserError(
                f"The {key.replace('_', ' ')} of {where} must be a Hugging Face id such as “owner/name”, or "
                f"“{shapes.NAME}”. A folder {_BY_COMMAND}."
            )
        if key == "lora_file" and not _matches(rf"{_NAME}(/{_NAME})*", value):
            raise UserError(f"The lora file of {where} must be the name of a file in its repository.")
        if key == "options" and any(isinstance(option, str) for option in value.values()):
            raise UserError(f"An option of {where} that is text could name a file or a URL, so it {_BY_COMMAND}.")
        if key in ("revision", "lora_revision") and not _matches(rf"{_NAME}(/{_NAME})*", value):
            raise UserError(f"The revision of {where} must be the name of a branch, a tag or a commit.")
        if key == "folder":
            raise UserError(f"The folder of {where} {_BY_COMMAND}. Remove that line, then upload the images as a zip.")


def check_rules(rules: Rules, before: Rules) -> None:
    config = config_of(rules)
    for name, settings in config["scorers"].items():
        check_settings(f"the scorer “{name}”", settings, before.scorers.get(name, {}))
    check_settings("the question writer", config["question_writer"] or {}, before.question_writer or {})
    supplied, had = (each.checks.pairs if each.checks else [] for each in (rules, before))
    if supplied != had:
        raise UserError(f"Attention checks with images of your own name files, so they {_BY_COMMAND}.")


def check_file(file: StudyFile, study: Study | None) -> None:
    if file.questions or file.photos:
        raise UserError(f"“questions” and “photos” name files, so they {_BY_COMMAND}. Upload them with the prompts.")
    check_rules(file.rules, study.rules if study else Rules())
    before = dict(study.methods.values_list("name", "settings")) if study else {}
    for name, method in file.methods.items():
        check_settings(f"“{name}”", method.settings, before.get(name, {}))


def _matches(pattern: str, value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(pattern, value)) and ".." not in value
