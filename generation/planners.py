"""What each method works out from a prompt before any model is loaded."""

from dataclasses import dataclass

from generation.contract import JSON
from generation.language import mentions, objects, parts, phrases, tagging
from generation.settings import AttendExciteSettings, ComposableSettings, StructureSettings


@dataclass(frozen=True)
class Derived:
    """`found` has the shape of overrides. `plain` says that it leaves the method nothing to do but sample."""

    found: JSON
    parser: str
    plain: bool


def composable(settings: ComposableSettings, text: str, overrides: JSON) -> Derived:
    if "parts" in overrides:
        found = [part if isinstance(part, str) or part["weight"] != 1 else part["text"] for part in overrides["parts"]]
        return Derived({"parts": found}, "override", plain=found in ([], [text.strip()]))
    found = parts.split(text)
    return Derived({"parts": found}, "conjunctions", plain=len(found) < 2)


def structure(settings: StructureSettings, text: str, overrides: JSON) -> Derived:
    text = phrases.normalise(text)
    if "phrases" in overrides:
        spans, parser = mentions.locate(text, overrides["phrases"]), "override"
        spans = [span for span in spans if span != (0, len(text))]
    else:
        spans, parser = phrases.noun_phrases(text, settings.parser), settings.parser
    return Derived({"phrases": mentions.describe(text, spans)}, parser, plain=not spans)


def attend_excite(settings: AttendExciteSettings, text: str, overrides: JSON) -> Derived:
    if "tokens" in overrides:
        spans, parser = mentions.locate(text, overrides["tokens"]), "override"
    else:
        spans, parser = objects.targets(text, settings.targets), tagging.TAGGER
    return Derived({"tokens": mentions.describe(text, spans)}, parser, plain=not spans)
