"""The methods and scorers that a study can name: ours, and those that other packages add through entry points."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel

from generation.contract import GenerationError
from generation.outside.settings import CommandSettings, EndpointSettings
from generation.settings import AttendExciteSettings, ComposableSettings, SampleSettings, StructureSettings


@dataclass(frozen=True)
class Plugin:
    """A method or scorer, described without importing it.

    `path` is the dotted path of its code. `needs` holds "questions" or "reference" if prompts must have them. A method
    that works something out from the prompt names, in `planner`, a function that does so without loading a model.
    """

    settings: type[BaseModel]
    path: str
    summary: str
    needs: frozenset[str] = frozenset()
    planner: str | None = None

    def load(self) -> Any:
        return resolve_name(self.path)


METHODS = {
    "sample": Plugin(
        SampleSettings,
        "generation.methods.sample.Sample",
        "Plain sampling from any diffusers text-to-image pipeline",
    ),
    "composable": Plugin(
        ComposableSettings,
        "generation.methods.composable.Composable",
        "Composable Diffusion: guidance summed over the parts of the prompt",
        planner="generation.planners.composable",
    ),
    "structure": Plugin(
        StructureSettings,
        "generation.methods.structure.Structure",
        "Structure Diffusion: noun phrases, encoded on their own, steer cross-attention",
        planner="generation.planners.structure",
    ),
    "attend-excite": Plugin(
        AttendExciteSettings,
        "generation.methods.attend_excite.AttendExcite",
        "Attend-and-Excite++: latents are nudged until every object gets attention",
        planner="generation.planners.attend_excite",
    ),
    "command": Plugin(CommandSettings, "generation.outside.command.Command", "A program in any environment"),
    "endpoint": Plugin(EndpointSettings, "generation.outside.endpoint.Endpoint", "An OpenAI-compatible image API"),
}
# They load no model into the worker. They run its programs and spend its keys, so only its operator may define them.
OUTSIDE = ("command", "endpoint")


def methods() -> dict[str, Plugin]:
    return _extended(METHODS, "diptych.methods")


def scorers() -> dict[str, Plugin]:
    from generation.scorers.catalog import SCORERS  # It imports Plugin from here.

    return _extended(SCORERS, "diptych.scorers")


def method(kind: str) -> Plugin:
    return _named(methods(), "method", kind)


def scorer(name: str) -> Plugin:
    return _named(scorers(), "scorer", name)


def _named(plugins: dict[str, Plugin], noun: str, name: str) -> Plugin:
    if name not in plugins:
        raise GenerationError(f'This installation has no {noun} "{name}". The {noun}s are {", ".join(plugins)}.')
    return plugins[name]


def _extended(built_in: dict[str, Plugin], group: str) -> dict[str, Plugin]:
    plugins = dict(built_in)
    for name, plugin in installed(group):
        if name in plugins:
            raise GenerationError(f'"{name}" is registered twice in {group}. Uninstall the package that added it.')
        plugins[name] = plugin
    return plugins


@cache
def installed(group: str) -> list[tuple[str, Plugin]]:
    """The plugins of other packages. Finding them reads every package's metadata, hence the cache."""
    found = []
    for entry in entry_points(group=group):
        try:
            plugin = entry.load()
        except Exception as error:
            raise GenerationError(f'The plugin "{entry.name}" ({entry.value}) cannot be imported: {error}') from error
        if not isinstance(plugin, Plugin):
            raise GenerationError(f'The plugin "{entry.name}" ({entry.value}) is not a generation.registry.Plugin.')
        found.append((entry.name, plugin))
    return found
