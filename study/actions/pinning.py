"""What holds a method to the way in which its first images were drawn, and what may still change afterwards."""

from typing import Any

from generation import registry
from generation.families import STABLE_DIFFUSION_DEFAULTS
from generation.outside.settings import OPERATIONAL
from study.common import actor
from study.errors import UserError
from study.models import Method


def fill_in_defaults(method: Method, acted: dict[str, Any]) -> None:
    """Only a worker can tell whether a model has default steps and guidance. Reports need the numbers."""
    unset = [name for name in STABLE_DIFFUSION_DEFAULTS if method.settings.get(name, "") is None]
    if unset:
        method.settings |= {name: acted[name] for name in unset}
        method.save(update_fields=["settings"])


def as_drawn(method: Method, settings: dict[str, Any]) -> dict[str, Any]:
    """New settings for a method that has images, where leaving out a default still means the one that was used."""
    used = {name: value for name, value in STABLE_DIFFUSION_DEFAULTS.items() if method.settings.get(name) == value}
    return settings | {name: value for name, value in used.items() if settings.get(name, "") is None}


def leaves_images_alone(method: Method, name: str, value: Any) -> bool:
    """Whether a method that has images may take this value for a setting."""
    if method.kind not in registry.OUTSIDE:
        return False
    return name in OPERATIONAL or (name == "revision" and value == method.revision)


def draws_from(method: Method, field: str) -> bool:
    """Whether a method's images may depend on this field of their prompts."""
    if not method.generates:
        return False
    if field == "reference_id" and method.settings.get("use_reference"):
        return not method.draws.filter(candidate__provenance__pipeline="StableDiffusionPipeline").exists()
    return field == "text" or (field == "overrides" and method.kind not in ("sample", *registry.OUTSIDE))


def require_operator(name: str, kind: str) -> None:
    """Such a method runs a program on the workers or spends their key, which no account of the console may decide."""
    if kind in registry.OUTSIDE and actor.current().via != actor.Via.COMMAND:
        raise UserError(
            f"“{name}” is of the kind {kind}, which can be added, changed or copied only by `diptych apply`."
        )
