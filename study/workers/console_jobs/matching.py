"""How an uploaded zip was matched to prompts, as plain data for the page on which a researcher checks it."""

import base64
import random
from collections.abc import Callable
from typing import Any

from analysis.errors import InputError
from study.common.hashing import digest
from study.errors import UserError
from study.inputs.images import Matching
from study.inputs.names import Names
from study.inputs.naming import Moved, Unclear, in_words
from study.media import thumbnails

LISTED, PICTURED = 200, 5


def outcome(match: Callable[[], Matching], names: Names, covered: set[str]) -> dict[str, Any]:
    """What `match` gives, or the `error` that it meets. `covered` are the prompts that have such an image already."""
    try:
        return _describe(match(), names, covered)
    except Unclear as unclear:
        readings = [reading._asdict() for reading in unclear.readings]
        return {"error": unclear.problem, "readings": readings, "moved": isinstance(unclear, Moved)}
    except InputError as error:
        return {"error": str(error)}


def require_as_checked(matching: Matching, names: Names, pairing: str) -> None:
    if _pairing(matching, names) != pairing:
        raise UserError("The prompts have changed since you checked the images. Upload them again.")


def _pairing(matching: Matching, names: Names) -> str:
    return digest({file.name: names.prompts[key] for key, files in matching.matched.items() for file in files})


def _describe(matching: Matching, names: Names, covered: set[str]) -> dict[str, Any]:
    """With a few pictures beside their prompts, in which a person sees a wrong match at a glance."""
    keys = list(matching.matched)
    examples = []
    for index in sorted(random.Random(0).sample(range(len(keys)), min(PICTURED, len(keys)))):
        file = matching.matched[keys[index]][0]
        picture = base64.b64encode(thumbnails.make(file.read(), file.name)).decode()
        examples.append({"text": names.prompts[keys[index]], "file": file.name, "picture": picture})
    return {
        "matched": len(keys),
        "matched_by": in_words(matching.matched_by),
        "pairing": _pairing(matching, names),
        "images": sum(map(len, matching.matched.values())),
        "had": len(covered),
        "overlap": len(covered.intersection(keys)),
        "missing_count": len(matching.missing),
        "missing": [(key, names.prompts[key][:200]) for key in matching.missing[:LISTED]],
        "left_over_count": len(matching.left_over),
        "left_over": matching.left_over[:LISTED],
        "examples": examples,
    }
