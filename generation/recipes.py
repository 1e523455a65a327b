"""A recipe holds everything that determines an image except the seed. Importing this module does not import torch."""

import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from PIL.Image import Image

from generation import families, lora, registry, revisions
from generation.contract import JSON, GenerationError, ModelUnavailable, Prompt
from generation.outside.settings import OutsideSettings
from generation.planners import Derived
from generation.settings import SCHEDULERS, Overrides, SampleSettings, validated


def pin(kind: str, settings: JSON, pinned: str = "") -> str:
    """The revision of all that a method draws with. Given the one it had before, this notices files that changed."""
    chosen = _settings(kind, settings)
    if isinstance(chosen, OutsideSettings):
        return chosen.pin(pinned)
    own, _, loras = pinned.partition("+")
    found = revisions.resolve(chosen.model, own or chosen.revision)
    return f"{found}+{revisions.resolve(chosen.lora, loras or chosen.lora_revision)}" if chosen.lora else found


def reads_reference(kind: str, settings: JSON, pinned: str) -> bool:
    """Whether the method is given a prompt's reference photo."""
    chosen = _settings(kind, settings)
    if isinstance(chosen, OutsideSettings):
        return chosen.use_reference
    return chosen.use_reference and families.of(chosen.model, pinned.partition("+")[0]).photo_parameter is not None


def plan(kind: str, settings: JSON, prompt: Prompt, pinned: str = "") -> JSON:
    """The recipe for one prompt, at the revision that `pin` gave."""
    chosen, pinned = _settings(kind, settings), pinned or pin(kind, settings)
    if isinstance(chosen, OutsideSettings):
        recipe = {"kind": kind, "revision": pinned, "text": prompt.text} | chosen.recipe(prompt)
    else:
        recipe = _diffusion_recipe(kind, chosen, prompt, pinned)
    if prompt.reference and reads_reference(kind, settings, pinned):
        recipe["reference"] = photo_digest(prompt.reference)
    elif not isinstance(chosen, OutsideSettings) and families.of(chosen.model, recipe["revision"]).needs_photo:
        raise GenerationError(f'"{chosen.model}" draws from a reference photo, and is given none for this prompt.')
    return recipe


def photo_digest(photo: Image) -> str:
    return hashlib.sha256(f"{photo.mode} {photo.size}".encode() + photo.tobytes()).hexdigest()


def explain(kind: str, settings: JSON, prompt: Prompt) -> JSON:
    """The parts, phrases or tokens that the method would use, in the shape that `Prompt.overrides` takes."""
    derived = _derive(kind, _settings(kind, settings), prompt)
    return derived.found if derived else {}


def _diffusion_recipe(kind: str, chosen: SampleSettings, prompt: Prompt, pinned: str) -> JSON:
    """A method that has nothing to do on this prompt gets the recipe of `sample`."""
    model, (revision, _, lora_revision) = chosen.model, pinned.partition("+")
    chosen = chosen.model_copy(update=families.steps_and_guidance(model, revision, dict(chosen)))
    if chosen.options and families.of(model, revision).stable_diffusion:
        raise ModelUnavailable(f'"{model}" is drawn by Diptych\'s own loop, which takes no options.')
    derived = _derive(kind, chosen, prompt)
    values = chosen.model_dump(mode="json")
    if derived and derived.plain:
        kind, derived, values = "sample", None, {name: values[name] for name in SampleSettings.model_fields}
    # A recipe is a stored image's key, so a setting enters it only in a way that leaves earlier recipes as they are.
    for name in ("model", "revision", "seed", "use_reference", "lora", "lora_revision", "lora_file", "lora_scale"):
        del values[name]
    if not chosen.options:
        del values["options"]
    # Naming the checkpoint's own scheduler draws the same image as naming none, so it must be the same recipe.
    if chosen.scheduler != "checkpoint" and SCHEDULERS[chosen.scheduler] == families.scheduler_of(model, revision):
        values["scheduler"] = "checkpoint"
    recipe = {"kind": kind, "model": model, "revision": revision, "settings": values, "text": prompt.text}
    if chosen.lora:
        weights = lora.Lora(chosen.lora, lora_revision, chosen.lora_file or lora.USUAL_FILE, chosen.lora_scale)
        recipe["lora"] = weights._asdict()
    corrections = families.corrections(model, revision)
    if corrections:
        recipe["corrections"] = list(corrections)
    if derived:
        recipe |= {**derived.found, "parser": derived.parser}
    if kind not in registry.METHODS:
        recipe["code"] = _source_hash(registry.method(kind).path)
    return recipe


def _settings(kind: str, settings: JSON) -> Any:
    return validated(registry.method(kind).settings, settings, f'The settings of the "{kind}" method')


def _derive(kind: str, chosen: Any, prompt: Prompt) -> Derived | None:
    planner = registry.method(kind).planner
    overrides = validated(Overrides, prompt.overrides, "The prompt's overrides").model_dump(exclude_none=True)
    return resolve_name(planner)(chosen, prompt.text, overrides) if planner else None


@cache
def _source_hash(path: str) -> str:
    """Without this, someone who edits their method would be served the images of its earlier version."""
    module = path.partition(":")[0] if ":" in path else path.rpartition(".")[0]
    spec = find_spec(module)
    if spec is None or spec.origin is None:
        raise GenerationError(f'The module "{module}", which a plugin names, is not installed.')
    return hashlib.sha256(Path(spec.origin).read_bytes()).hexdigest()[:16]
