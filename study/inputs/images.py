"""Matching a folder or zip of images to a pool's prompts. Where two readings are possible, none is chosen.

Texts decide: those in a manifest, in the image file, beside it and in its name. An id or a number counts only for an
image without any, and only if the same way of counting agrees with everything else that is known.
"""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from analysis.errors import InputError
from study.common.progress import Progress, silent
from study.inputs import evidence, patterns
from study.inputs.embedded import Recorded
from study.inputs.evidence import Claim, Claims
from study.inputs.limits import IMAGE_FORMATS
from study.inputs.manifests import Entry, read_manifests
from study.inputs.names import Names, file_stem, natural, numbered, quoted, words
from study.inputs.naming import Evidence, Gaps, Moved, Naming, Reading, Unclear
from study.inputs.numbering import Contradicted, Matched, read_numbers
from study.inputs.patterns import Place
from study.inputs.sources import Source, list_files

_USE_MANIFEST = "add a metadata.csv with the columns file_name and prompt"


@dataclass(frozen=True)
class Matching:
    """Each prompt's candidates in natural order, the prompts without any, and the files that were not used."""

    matched: dict[str, list[Source]]
    missing: list[str]
    left_over: list[str]
    hashes: dict[str, str]
    """The SHA-256 of each image, by its name."""
    matched_by: list[Evidence]
    counting: dict[str, Any]
    """The keys of Naming that say how the numbers were read, if any were."""


@dataclass
class _Folder:
    """The images that are being matched, and what has been learnt about them."""

    images: list[Source]
    names: Names
    naming: Naming
    gaps: Gaps | None
    claims: Claims = field(default_factory=dict)
    earlier: Claims = field(default_factory=dict)
    place: Place | None = None
    counting: dict[str, Any] = field(default_factory=dict)

    def heeds(self, source: Evidence) -> bool:
        return self.naming.match_by in (None, source)


def match_images(
    path: Path,
    names: Names,
    naming: Naming | None = None,
    *,
    earlier: Mapping[str, Sequence[str]] | None = None,
    gaps: Gaps | None = None,
    photos: bool = False,
    progress: Progress = silent,
) -> Matching:
    """Match the images in a folder or zip to a pool. Messages leave it to the caller to name the folder.

    `earlier` holds, by SHA-256, the texts that images were imported for before. `photos` were not drawn from the
    prompts, so the texts in them are ignored.
    """
    files = sorted(list_files(path), key=lambda file: natural(file.name))
    images = [file for file in files if file.is_image]
    if not images:
        raise InputError(f"It holds no {IMAGE_FORMATS} images.")
    folder = _Folder(images, names, naming or Naming(), gaps)
    entries, manifests = read_manifests(files, names, folder.naming) if folder.heeds("manifest") else ([], [])
    listed = {entry.image for entry in entries}
    folder.images = [
        each for each in images if (each.name in listed if manifests else not patterns.is_grid(each, names))
    ]
    hashes, records = ({}, {}) if photos else evidence.inspect(folder.images, path.name, progress)
    beside, sidecars = (
        ({}, {}) if photos or not folder.heeds("sidecars") else evidence.read_sidecars(folder.images, files)
    )
    folder.earlier = _earlier_claims(hashes, earlier or {}, folder)
    sources = [
        evidence.claims_of("embedded", records if folder.heeds("embedded") else {}, names),
        evidence.claims_of("sidecars", beside, names),
        folder.earlier if folder.naming.match_by == "earlier" else {},
    ]
    pairs = _by_manifest(folder, entries, sources) if manifests else _by_files(folder, sources, sidecars)
    if not pairs:
        raise _nothing_matches(folder, images, sources)

    by_name = {image.name: image for image in images}
    matched = defaultdict(list)
    for image, prompt_id in sorted(set(pairs), key=lambda pair: natural(pair[0])):
        matched[prompt_id].append(by_name[image])
    used = {image for image, _ in pairs}
    by = {folder.claims[image].source if image in folder.claims else "names" for image in used}
    used |= {*manifests, *(sidecars[image] for image in used & sidecars.keys())}
    return Matching(
        matched={prompt_id: matched[prompt_id] for prompt_id in names.prompts if prompt_id in matched},
        missing=[prompt_id for prompt_id in names.prompts if prompt_id not in matched],
        left_over=[file.name for file in files if file.name not in used],
        hashes=hashes,
        matched_by=[source for source in evidence.SAYS if source in by],
        counting=folder.counting,
    )


def check_listed(
    listed: Mapping[str, str],
    hashes: dict[str, str],
    records: Mapping[str, Recorded],
    names: Names,
    earlier: Mapping[str, Sequence[str]],
) -> None:
    """Hold prompt ids that a program gave, by each image's name, to the same evidence as those of a manifest."""
    folder = _Folder([], names, Naming(match_by="manifest"), None)
    folder.earlier = _earlier_claims(hashes, earlier, folder)
    entries = [Entry(image=image, text="", ids=[key]) for image, key in listed.items()]
    _by_manifest(folder, entries, [evidence.claims_of("embedded", records, names)])


def _earlier_claims(hashes: dict[str, str], earlier: Mapping[str, Sequence[str]], folder: _Folder) -> Claims:
    """Equal files, such as the black ones of a safety checker, cannot be told apart. They take their texts in turn."""
    copies, seen = Counter(hashes.values()), Counter[str]()
    claims = {}
    for image, sha256 in hashes.items():
        texts = earlier.get(sha256, ())
        if copies[sha256] > 1:
            texts = texts[seen[sha256] :][:1] if folder.naming.match_by == "earlier" else ()
            seen[sha256] += 1
        if texts:
            claims[image] = Claim("earlier", texts[0], [key for text in texts for key in folder.names.by_text(text)])
    return claims


def _credible(sources: list[Claims]) -> list[Claims]:
    """A source none of whose texts is in the pool holds something else, such as rewritten prompts or captions."""
    return [claims for claims in sources if any(claim.ids for claim in claims.values())]


def _by_manifest(folder: _Folder, entries: list[Entry], sources: list[Claims]) -> list[tuple[str, str]]:
    names = folder.names
    texts = {entry.image: entry.text or "".join(names.prompts[key] for key in entry.ids) for entry in entries}
    ids: dict[str, list[str]] = defaultdict(list)
    for entry in entries:
        ids[entry.image] += entry.ids
    listed = {image: Claim("manifest", texts[image], ids[image]) for image in texts}
    if folder.heeds("names"):
        place, rivals = patterns.find_place(folder.images, names, ())
        sources = [*sources, _named(place) if place and place.by_text and not rivals else {}]
    folder.claims = evidence.combine([listed, *_credible(sources)])
    by_id = {entry.image: key for entry in entries if not entry.text for key in entry.ids}
    _refuse_foreign(by_id, sources, folder)
    _refuse_moved({image: key for image, key in by_id.items() if not any(image in each for each in sources)}, folder)
    twins = {entry.image: entry.ids for entry in entries if len(entry.ids) > 1}
    return [(entry.image, entry.ids[0]) for entry in entries if len(entry.ids) == 1] + _shared_out(twins, folder)


def _by_files(folder: _Folder, sources: list[Claims], sidecars: dict[str, str]) -> list[tuple[str, str]]:
    names, pattern = folder.names, folder.naming.name_pattern
    rivals: list[Place] = []
    if pattern and folder.heeds("names"):
        folder.place = patterns.stated_place(pattern, folder.images, names)
        sources = [{i: claim for i, claim in each.items() if i in folder.place.tokens} for each in sources]
    elif folder.heeds("names"):
        folder.place, rivals = patterns.find_place(folder.images, names, folder.gaps.lacking if folder.gaps else ())
    place = folder.place
    named = _named(place) if place and place.by_text and not rivals else {}
    folder.claims = evidence.combine(_credible([*sources, named]))
    fitting = {image: list(claim.ids) for image, claim in folder.claims.items() if claim.ids}
    if place and not named:
        fitting = _with_numbers(folder, place, rivals, fitting, sidecars)
        _refuse_foreign(
            {image: ids[0] for image, ids in fitting.items() if image not in folder.claims}, sources, folder
        )
    fitting = _without_grids(fitting, folder)
    twins = {image: ids for image, ids in fitting.items() if len(ids) > 1}
    pairs = [(image, ids[0]) for image, ids in fitting.items() if len(ids) == 1] + _shared_out(twins, folder)
    _refuse_doubles(pairs, folder)
    return pairs


def _named(place: Place) -> Claims:
    return {image: Claim("names", place.tokens[image], ids) for image, ids in place.ids.items()}


def _with_numbers(
    folder: _Folder, place: Place, rivals: list[Place], fitting: dict[str, list[str]], sidecars: dict[str, str]
) -> dict[str, list[str]]:
    """Add the images that have only an id or a number to those that are `fitting` by their texts."""
    unknown = [image for image in place.tokens if image not in folder.claims]
    if not unknown:
        # GenEval's metadata.jsonl is a manifest in all but form, and overrides names as one does.
        own = {i: ids for i, ids in fitting.items() if not sidecars.get(i, "").endswith("/metadata.jsonl")}
        if place.is_whole_name:
            _refuse_disorder(own, place, folder)
        return fitting
    if len(unknown) == len(place.tokens) and len(unknown) <= len(fitting):
        return fitting  # They are strays among images with texts.
    if rivals:
        raise patterns.unclear([place, *rivals], folder.names)
    counted = _counted(place, folder)
    return {image: [counted[image]] for image in counted} | {i: ids for i, ids in fitting.items() if i not in counted}


def _counted(place: Place, folder: _Folder) -> Matched:
    known = {image: claim for image, claim in (folder.earlier | folder.claims).items() if image in place.tokens}

    def against(matched: Matched) -> list[str]:
        return [i for i, claim in known.items() if (matched[i] not in claim.ids if i in matched else claim.ids)]

    categories = {image: patterns.category_of(image, place, folder.names) for image in place.tokens}
    try:
        matched, folder.counting = read_numbers(
            place.tokens,
            folder.names,
            folder.naming,
            categories={image: category for image, category in categories.items() if category},
            agrees=(lambda matched: not against(matched)) if known else None,
            gaps=folder.gaps,
        )
    except Contradicted as contradicted:
        matched = contradicted.matched
        image = min(against(matched), key=lambda image: (image not in folder.claims, image not in matched))
        if image in folder.claims:
            raise evidence.disagreement(image, known[image], _by_number(image, matched, folder)) from None
        raise _moved(image, matched, folder) from None
    return matched


def _by_number(image: str, matched: Matched, folder: _Folder) -> Claim:
    return Claim("names", folder.names.prompts[matched[image]] if image in matched else "no prompt of the pool", ())


def _refuse_moved(matched: Matched, folder: _Folder) -> None:
    for image, prompt_id in matched.items():
        if image in folder.earlier and prompt_id not in folder.earlier[image].ids:
            raise _moved(image, matched, folder)


def _moved(image: str, matched: Matched, folder: _Folder) -> Moved:
    before, now = quoted(folder.earlier[image].text), quoted(_by_number(image, matched, folder).text)
    return Moved(
        f"{image} was imported for {before}, but it would now go to {now}.",
        [Reading(f"it shows {before}, and every image is to stay with its text", {"match_by": "earlier"})],
    )


def _refuse_foreign(matched: Matched, sources: list[Claims], folder: _Folder) -> None:
    """A number is not trusted against a text, even one that is not in the pool."""
    for claims in sources:
        for image in (image for image in matched if image in claims and not claims[image].ids):
            by_id = _by_number(image, matched, folder)
            source = "manifest" if image in folder.claims else "names"
            raise Unclear(
                f"{image} goes with {quoted(claims[image].text)}, says {evidence.SAYS[claims[image].source]}, "
                "and the pool has no such prompt.",
                [Reading(f"that is only a rewritten form of {quoted(by_id.text)}", {"match_by": source})],
            )


def _refuse_disorder(fitting: dict[str, list[str]], place: Place, folder: _Folder) -> None:
    """Numbers beside texts may be any running count, but they contradict the texts if they run in another order."""
    rows = {prompt_id: row for row, prompt_id in enumerate(folder.names.prompts)}
    single = [image for image in place.tokens if len(fitting.get(image, ())) == 1]
    wrong = [image for image in single if image in place.ids and fitting[image][0] not in place.ids[image]]
    in_order = all(numbered(place.tokens[image]) for image in wrong) and all(
        rows[fitting[first][0]] <= rows[fitting[second][0]]
        for first, second in pairwise(single)
        if posixpath.dirname(first) == posixpath.dirname(second)
    )
    if wrong and not in_order:
        by_id = _by_number(wrong[0], {wrong[0]: place.ids[wrong[0]][0]}, folder)
        raise evidence.disagreement(wrong[0], folder.claims[wrong[0]], by_id)


def _without_grids(fitting: dict[str, list[str]], folder: _Folder) -> dict[str, list[str]]:
    """An image beside the folder of its own prompt's images is a grid or a preview of them."""
    above = {(parent, *ids) for image, ids in fitting.items() for parent in _parents(posixpath.dirname(image))}
    return {image: ids for image, ids in fitting.items() if (posixpath.dirname(image), *ids) not in above}


def _parents(folder: str) -> list[str]:
    parts = folder.split("/") if folder else []
    return ["/".join(parts[:depth]) for depth in range(len(parts))]


def _shared_out(twins: dict[str, list[str]], folder: _Folder) -> list[tuple[str, str]]:
    """Images whose text several prompts have. A category or an id tells those apart, or else they share in order."""
    names, place = folder.names, folder.place
    groups = defaultdict(list)
    for image, ids in twins.items():
        category = words(patterns.category_of(image, place, names))
        ids = [key for key in ids if category and words(names.categories.get(key, "")) == category] or ids
        groups[tuple(ids)].append(image)
    pairs = []
    for shared, images in groups.items():
        if len(images) % len(shared) or len({words(names.prompts[key]) for key in shared}) > 1:
            raise InputError(
                f"{images[0]} fits both prompt “{shared[0]}” and prompt “{shared[1]}”. Remove one of them from the "
                "pool, or add a metadata.csv with the columns file_name and id."
            )
        images.sort(key=natural)
        pairs += [(image, shared[at * len(shared) // len(images)]) for at, image in enumerate(images)]
    return pairs


def _refuse_doubles(pairs: list[tuple[str, str]], folder: _Folder) -> None:
    """Several images of a prompt are its candidates, unless they look like two copies or the runs of two methods."""
    place = folder.place
    first: dict[str, str] = {}
    spellings: dict[tuple[str, str, str], str] = {}
    for image, prompt_id in sorted(pairs, key=lambda pair: natural(pair[0])):
        other = first.setdefault(prompt_id, image)
        if other != image and not folder.naming.name_pattern:
            runs = [patterns.run_of(each, place, folder.names) for each in (other, image)]
            if runs[0] != runs[1]:
                raise Unclear(
                    f"{other} and {image} both match prompt “{prompt_id}”. If {runs[0] or '.'}/ and {runs[1] or '.'}/ "
                    "hold different methods, import each by itself.",
                    [Reading("they are candidates of one method", {"name_pattern": place.pattern})] if place else [],
                )
        stem = posixpath.splitext(posixpath.basename(image))[0]
        same = spellings.setdefault((prompt_id, posixpath.dirname(image), words(stem).lstrip("0")), image)
        if same != image and (
            place is None or place.is_whole_name or same.startswith(posixpath.splitext(image)[0] + ".")
        ):
            raise InputError(
                f"{same} and {image} both match prompt “{prompt_id}”. Remove one, or give them different names in "
                f"a folder {file_stem(prompt_id)}/ to make them candidates."
            )


def _nothing_matches(folder: _Folder, images: list[Source], sources: list[Claims]) -> Unclear:
    naming, prompts = folder.naming, folder.names.prompts
    if naming.match_by:
        return Unclear(f"No image matches a prompt by {evidence.SAYS[naming.match_by]}, which is all that is to count.")
    for image, claim in (pair for claims in sources for pair in claims.items()):
        return Unclear(
            f"No image matches a prompt. {image} goes with {quoted(claim.text)}, says {evidence.SAYS[claim.source]}, "
            f"and the pool has no such prompt. If the prompts were rewritten, {_USE_MANIFEST}."
        )
    example = f" such as {file_stem(next(iter(prompts)))}.png" if prompts else ""
    return Unclear(
        f"No image matches a prompt; the first is {images[0].name}. "
        f"Name each after its prompt's id{example}, or after its text, or {_USE_MANIFEST}.",
        [] if naming.name_pattern or folder.place else patterns.suggested(images),
    )
