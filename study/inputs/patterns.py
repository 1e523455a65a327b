"""Finding the part of each image's path that names its prompt: by a text, or else by an id or a number."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from analysis.errors import InputError
from study.inputs.names import Names, numbered, quoted, words
from study.inputs.naming import Reading, Unclear
from study.inputs.sources import Source

MIN_CUT_NAME = 30

_SAMPLE = r"(?:(?:seed|sample|img|image|s)[_=-]?)?\d+"
# Each form of a name with the pattern that says the same, the plainest first.
_TEXT_FORMS = {
    "{prompt}": r"(.+)",
    "{prompt}_{seed}": rf"(.+?)[ _-]+\(?{_SAMPLE}\)?_?",
    "{seed}_{prompt}": rf"{_SAMPLE}[ _.-]+(.+)",
    "{prompt}_{seed}_{seed}": rf"(.+?)(?:[ _-]+{_SAMPLE}){{2}}_?",
    "{seed}_{seed}_{prompt}": rf"(?:{_SAMPLE}[ _-]+){{2}}(.+)",
    "{seed}_{prompt}_{seed}": rf"{_SAMPLE}[ _.-]+(.+?)[ _-]+{_SAMPLE}_?",
}
_ID_FORMS = {
    "{id}": r"(.+)",
    "{id}_{seed}": rf"(.+?)[_-]{_SAMPLE}_?",
    "{seed}_{id}": r"(?:seed[_-]?)?\d+[_-](\d+)",
}
_FIELDS = {
    "{id}": r"(?P<id>[^/]+?)",
    "{prompt}": r"(?P<prompt>[^/]+?)",
    "{seed}": _SAMPLE,
    "*": r"[^/]*?",
    "_": r"[ _.-]+",
}
_GRID = re.compile(r"grid(?:[_-]\d.*)?|.*[_-]grid(?:[_-]\d+)?", re.IGNORECASE)
_REPEAT = re.compile(r"(?:(?:seed|sample|batch|iter|s)[_=-]?)?[\d_-]+", re.IGNORECASE)
_SENTENCE = re.compile(r"(?:[^\W\d_]+[ _,]+){2}[^\W\d_]")


@dataclass
class Place:
    """A place in the paths, and what each image has there. `depth` counts the folders above it."""

    pattern: str
    tokens: dict[str, str]
    by_text: bool
    depth: int | None = None
    ids: dict[str, list[str]] = field(default_factory=dict)
    """By image, the prompts that its token fits as it is written."""

    @property
    def prompts(self) -> set[str]:
        return {prompt_id for ids in self.ids.values() for prompt_id in ids}

    @property
    def is_whole_name(self) -> bool:
        return self.pattern.rpartition("/")[2] == "{id}"


def is_grid(image: Source, names: Names) -> bool:
    """A contact sheet of several images, which many scripts save beside them."""
    stem = posixpath.basename(image.stem)
    grid = _GRID.fullmatch(stem)
    if not grid or names.by_id(stem):
        return False
    # A prompt can end in the word too.
    found = (re.fullmatch(expression, stem, re.IGNORECASE) for expression in _TEXT_FORMS.values())
    return not any(match and "grid" in match[1].lower() and names.by_text(match[1]) for match in found)


def stated_place(pattern: str, images: Sequence[Source], names: Names) -> Place:
    """The place that a user's pattern marks. It is matched against the end of each path, without the extension."""
    parts = re.split(r"(\{\w*\}|[*_])", re.sub(r"\.(\*|[A-Za-z]{3,4})$", "", pattern.replace("\\", "/")))
    marks = parts[1::2]
    if marks.count("{id}") + marks.count("{prompt}") != 1 or not set(marks) <= _FIELDS.keys():
        raise InputError(
            f"The name pattern “{pattern}” needs either {{id}} or {{prompt}}, once. It may also have {{seed}} and *."
        )
    literal = pl.Series(parts).str.escape_regex()
    expression = "".join(_FIELDS[part] if at % 2 else literal[at] for at, part in enumerate(parts))
    # Unlike Python's, this engine takes linear time whatever the pattern.
    found = pl.Series([image.stem for image in images], dtype=pl.String).str.extract(f"(?i)(?:^|/){expression}_?$")
    tokens = {image.name: token for image, token in zip(images, found, strict=True) if token}
    if not tokens:
        raise InputError(f"No image fits the name pattern “{pattern}”. The first is {images[0].name}.")
    return _looked_up(Place(pattern, tokens, "{prompt}" in marks), names)


def find_place(images: Sequence[Source], names: Names, lacking: Collection[str]) -> tuple[Place | None, list[Place]]:
    """The place that names the prompts, and others that fit as well. A text counts for more than a number."""
    paths = {image.name: image.stem.split("/") for image in images}
    if any("/" in prompt_id for prompt_id in names.prompts):
        paths = {image: _with_ids_joined(parts, names) for image, parts in paths.items()}
    by_id, rivals = _by_id(paths, names, lacking)
    texts = [place for place in _places(paths, names, by_text=True) if place.ids]
    if not texts:
        return by_id, rivals
    # A folder comes before a file of the same name beside it, which is a grid.
    by_text = max(texts, key=lambda place: (len(place.prompts), len(place.ids)))
    if by_id and by_id.ids and not any(map(str.isalpha, "".join(by_text.tokens[image] for image in by_text.ids))):
        return by_id, rivals  # Some prompts are just a number.
    if by_id and (by_id.pattern, by_id.depth) == (by_text.pattern.replace("{prompt}", "{id}"), by_text.depth):
        if len(by_id.ids) == len(by_text.ids) and by_id.ids != by_text.ids:
            return by_id, [by_text]
        return (by_id, rivals) if len(by_id.ids) >= len(by_text.ids) else (by_text, [])
    if by_id and by_id.tokens.keys().isdisjoint(by_text.ids) and len(by_id.tokens) > len(by_text.ids):
        return by_id, rivals
    if by_id and len(by_text.prompts) == 1 and by_text.pattern.endswith("*") and _is_complete(by_id, names):
        return by_text, [by_id] if len(names.prompts) > 1 else []
    return by_text, []


def _by_id(paths: dict[str, list[str]], names: Names, lacking: Collection[str]) -> tuple[Place | None, list[Place]]:
    """In 7/2.png, either number could be the prompt's and the other a seed. The first is meant if it fits."""
    places = list(_places(paths, names, by_text=False))
    reach = [_reach(place, names) for place in places]
    if not any(reach):
        return max(places, key=lambda place: len(set(place.tokens.values())), default=None), []
    fitting = [place for place, count in zip(places, reach, strict=True) if count]
    widest = places[reach.index(max(reach))]
    # A place that shares no image with the widest is a stray's. One that does is another reading of the same paths.
    first = next(place for place in fitting if not place.tokens.keys().isdisjoint(widest.tokens))
    if first is widest or _is_complete(first, names) or _fills(first, lacking):
        return first, [first] if _holds_sentences(first, paths, names) else []
    lone_or_strange = len(set(first.tokens.values())) == 1 or len(first.ids) < len(first.tokens)
    if lone_or_strange and (_is_complete(widest, names) or _fills(widest, lacking)):
        return widest, []
    return first, [widest]


def _places(paths: dict[str, list[str]], names: Names, *, by_text: bool) -> Iterator[Place]:
    for depth in range(max(map(len, paths.values()), default=0)):
        here = {image: parts for image, parts in paths.items() if len(parts) > depth}
        distinct = {parts[depth] for parts in here.values()}
        for form, expression in (_TEXT_FORMS if by_text else _ID_FORMS).items():
            matches = (re.fullmatch(expression, name, re.IGNORECASE | re.DOTALL) for name in distinct)
            found = {match[0]: match[1] for match in matches if match}
            if not by_text:
                found = {name: token for name, token in found.items() if _could_be_id(token, names)}
            tokens = {image: found[parts[depth]] for image, parts in here.items() if parts[depth] in found}
            if tokens:
                below = Counter(len(paths[image]) - depth - 1 for image in tokens).most_common(1)[0][0]
                yield _looked_up(Place("/".join([form, *["*"] * below]), tokens, by_text, depth), names)


def _with_ids_joined(parts: list[str], names: Names) -> list[str]:
    """The id `set/1` takes two parts of a path. A category's folder stays apart, since numbers may count within it."""
    for at in range(len(parts) - 1):
        joined = "/".join(parts[at : at + 2])
        if names.by_id(joined) and not names.in_category(parts[at]):
            return [*parts[:at], joined, *parts[at + 2 :]]
    return parts


def _could_be_id(token: str, names: Names) -> bool:
    parts = numbered(token)
    if parts and (not parts[0] or any(names.by_id(f"{parts[0]}{parts[1] + step}") for step in (-1, 1))):
        return True
    return bool(names.by_id(token))


def _looked_up(place: Place, names: Names) -> Place:
    distinct = set(place.tokens.values())
    if place.by_text:
        # Scripts cut long prompts short, which leaves several names of the very same length.
        longest = max(map(len, distinct))
        cut = longest >= MIN_CUT_NAME and sum(len(token) == longest for token in distinct) > 1
        found = {token: names.by_name(token, cut=cut and len(token) == longest) for token in distinct}
    else:
        found = {token: names.by_id(token) for token in distinct}
    place.ids = {image: found[token] for image, token in place.tokens.items() if found[token]}
    return place


def _reach(place: Place, names: Names) -> int:
    """How many prompts a place could stand for, counting from 0 or from 1, through the pool or in each category."""
    size = len(names.prompts)
    fitting = (i for i, token in place.tokens.items() if i in place.ids or (token.isdecimal() and int(token) <= size))
    return len({(category_of(image, place, names), place.tokens[image]) for image in fitting})


def _is_complete(place: Place, names: Names) -> bool:
    return (
        _reach(place, names)
        >= len(names.prompts)
        == len({(category_of(image, place, names), token) for image, token in place.tokens.items()})
    )


def _fills(place: Place, lacking: Collection[str]) -> bool:
    return len(place.ids) == len(place.tokens) and all(prompt_id in lacking for prompt_id in place.prompts)


def _holds_sentences(place: Place, paths: dict[str, list[str]], names: Names) -> bool:
    """Numbered folders of files named after other prompts than their own are seeds, or belong to another pool."""
    foreign = set()
    for image, ids in place.ids.items():
        stem = paths[image][-1]
        if len(paths[image]) - 1 != place.depth and place.tokens[image].isdecimal() and _SENTENCE.search(stem):
            text = words(re.sub(_SAMPLE, "", stem))
            if text not in words(re.sub(_SAMPLE, "", names.prompts[ids[0]])):
                foreign.add(text)
    return len(foreign) >= min(2, len(set(place.tokens.values())))


def category_of(image: str, place: Place | None, names: Names) -> str:
    """The name of the folder above the place that is called as one of the pool's categories, if there is one."""
    folders = image.split("/")[:-1][: place.depth if place else None] if names.categories else []
    return next((folder for folder in reversed(folders) if names.in_category(folder)), "")


def run_of(image: str, place: Place | None, names: Names) -> str:
    """The folders above the place, apart from seeds, dates and categories. Two runs are likely to be two methods."""
    folders = image.split("/")[:-1][: place.depth if place else None]
    return "/".join(folder for folder in folders if not _REPEAT.fullmatch(folder) and not names.in_category(folder))


def unclear(places: Sequence[Place], names: Names) -> Unclear:
    readings = {}
    for place in places:
        image = next(reversed(place.ids or place.tokens))
        ids = place.ids.get(image)
        shows = quoted(names.prompts[ids[0]]) if ids else f"prompt number {place.tokens[image]}"
        readings[place.pattern] = Reading(f"{image} shows {shows}", {"name_pattern": place.pattern})
    if len(readings) == 1:
        problem = "The files are named after texts that are not in the pool, so their folders may be seeds."
    else:
        problem = "More than one part of the images' paths could name the prompt."
    return Unclear(problem, list(readings.values()))


def suggested(images: Sequence[Source]) -> list[Reading]:
    """A pattern for names that differ only in a number, such as img_007.png."""
    shapes = Counter(re.sub(r"\d+", "0", posixpath.basename(image.stem)) for image in images)
    shape = shapes.most_common(1)[0][0]
    if "0" not in shape or re.search(r"[{}*]", shape):
        return []
    example = next(image for image in images if re.sub(r"\d+", "0", posixpath.basename(image.stem)) == shape)
    pieces, numbers = shape.split("0"), re.findall(r"\d+", posixpath.basename(example.stem))
    patterns = [
        "{seed}".join(pieces[: at + 1]) + "{id}" + "{seed}".join(pieces[at + 1 :]) for at in range(len(numbers))
    ]
    return [
        Reading(f"the {number} in {example.name} is its prompt's number", {"name_pattern": pattern})
        for number, pattern in zip(numbers[:3], patterns, strict=False)
    ]
