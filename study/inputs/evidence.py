"""What a folder's files say about the prompt of each image, with every source checked against the others."""

import hashlib
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from analysis.text import decode_text
from study.common.parallel import in_threads
from study.common.progress import Progress, tracked
from study.inputs import embedded
from study.inputs.embedded import Recorded
from study.inputs.names import Names, quoted
from study.inputs.naming import Evidence, Reading, Unclear
from study.inputs.sources import Source

SIDECARS = (".txt", ".caption", ".json")
FOLDER_SIDECARS = ("metadata.jsonl", "metadata.json", "prompt.txt")
MAX_SIDECAR_BYTES = 1_000_000

SAYS: dict[Evidence, str] = {
    "manifest": "the manifest",
    "embedded": "the prompt saved in the file",
    "sidecars": "the text file beside it",
    "names": "its name",
    "earlier": "its earlier import",
}


class Claim(NamedTuple):
    """What one source says of an image. `ids` are the prompts that it fits: none if the pool lacks the text."""

    source: Evidence
    text: str
    ids: Sequence[str]


Claims = dict[str, Claim]  # by the image's name


def inspect(images: Sequence[Source], where: str, progress: Progress) -> tuple[dict[str, str], dict[str, Recorded]]:
    """Each image's SHA-256 and what is recorded in it, from one reading of the file."""

    def look(image: Source) -> tuple[str, Recorded]:
        data = image.read()
        return hashlib.sha256(data).hexdigest(), embedded.in_image(data)

    hashes, records = {}, {}
    looks = tracked(in_threads(look, images), f"Reading {where}", len(images), progress)
    for image, (sha256, recorded) in zip(images, looks, strict=True):
        hashes[image.name] = sha256
        if any(recorded):
            records[image.name] = recorded
    return hashes, records


def read_sidecars(images: Sequence[Source], files: Sequence[Source]) -> tuple[dict[str, Recorded], dict[str, str]]:
    """What the small files beside images say, and the name of the one that speaks for each image."""
    small = {file.name.lower(): file for file in files if not file.is_image and file.size <= MAX_SIDECAR_BYTES}
    texts: dict[str, tuple[str, ...]] = {}
    records, used = {}, {}
    for image in images if small else ():
        for sidecar in filter(None, map(small.get, _sidecar_names(image))):
            if sidecar.name not in texts:
                texts[sidecar.name] = tuple(embedded.in_text(decode_text(sidecar.read(), sidecar.name)))
            if texts[sidecar.name]:
                records[image.name], used[image.name] = Recorded(texts[sidecar.name]), sidecar.name
                break
    return records, used


def _sidecar_names(image: Source) -> Iterator[str]:
    yield from (f"{name}{suffix}".lower() for name in (image.stem, image.name) for suffix in SIDECARS)
    for folder in filter(None, (image.folder, posixpath.dirname(image.folder))):
        yield from (f"{folder}/{name}".lower() for name in FOLDER_SIDECARS)


def claims_of(source: Evidence, records: Mapping[str, Recorded], names: Names) -> Claims:
    """Texts that name several prompts at once, as a workflow's list of prompts does, say nothing."""
    lookup = _without_template({text for recorded in records.values() for text in recorded.prompts}, names)
    claims = {}
    for image, recorded in records.items():
        fitting = {tuple(ids): text for text in (*recorded.remarks, *recorded.prompts) for ids in [lookup(text)] if ids}
        if len(fitting) == 1:
            ((ids, text),) = fitting.items()
            claims[image] = Claim(source, text, ids)
        elif not fitting and recorded.prompts:
            claims[image] = Claim(source, recorded.prompts[0], ())
    return claims


def _without_template(texts: set[str], names: Names) -> Callable[[str], list[str]]:
    """A lookup that sees through words put around every prompt, such as a style. Most texts must bear that out."""
    unknown = sorted(text for text in texts if not names.by_text(text))
    if 2 * len(unknown) <= len(texts):
        return names.by_text
    samples = unknown[:: len(unknown) // 5 + 1]
    templates = {text.partition(prompt)[::2] for text in samples for prompt in names.prompts.values() if prompt in text}
    for before, after in sorted(templates, key=lambda template: (len("".join(template)), template))[:20]:

        def lookup(text: str, before: str = before, after: str = after) -> list[str]:
            return names.by_text(text) or names.by_text(text.removeprefix(before).removesuffix(after))

        explained = sum(bool(lookup(text)) for text in unknown)
        if explained > 1 and 2 * explained > len(unknown):
            return lookup
    return names.by_text


def combine(sources: Sequence[Claims]) -> Claims:
    """One claim for each image, from sources that all agree on it. The first source to speak is named."""
    by_image = defaultdict(list)
    for claims in sources:
        for image, claim in claims.items():
            by_image[image].append(claim)
    combined = {}
    for image, (first, *others) in by_image.items():
        for other in others:
            shared = [prompt_id for prompt_id in first.ids if prompt_id in other.ids]
            if not shared and (first.ids or other.ids):
                raise disagreement(image, first, other)
            first = first._replace(ids=shared)
        combined[image] = first
    return combined


def disagreement(image: str, *claims: Claim) -> Unclear:
    readings = [
        Reading(f"{SAYS[claim.source]} is right and it shows {quoted(claim.text)}", {"match_by": claim.source})
        for claim in claims
    ]
    return Unclear(f"The evidence disagrees about the prompt of {image}.", readings)
