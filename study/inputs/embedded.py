"""The prompts that drawing programs record in an image file, or in a small file beside it."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from PIL import ExifTags, Image, PngImagePlugin

from study.inputs import pixels

_PROMPT_KEYS = ("prompt", "positive_prompt", "caption", "text")
_PROMPT_CHUNKS = ("parameters", "prompt", "invokeai_metadata")
_NODE_TEXTS = re.compile(r"(positive_?)?(text|prompt|string|value)(_\w+)?|positive|t5xxl|clip_[lg]")
_SETTINGS = re.compile(r"^(?:Negative prompt:|Steps: \d)", re.MULTILINE)
_EXTRA_NETWORK = re.compile(r"<(?:lora|lyco|hypernet):[^<>]*>")


class Recorded(NamedTuple):
    """Texts that a file calls its prompt, and `remarks` from fields that may hold anything, such as a description."""

    prompts: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()


def in_image(data: bytes) -> Recorded:
    """Nothing for a broken file, which is refused if it comes to be stored."""
    fields: dict[str, str] = {}
    with suppress(*pixels.DAMAGE):
        fields.update(_png_fields(data) if pixels.extension(data) == "png" else _exif_fields(pixels.header(data)))
    prompts, remarks = [], []
    for key, value in fields.items():
        if key.lower() in _PROMPT_CHUNKS or _SETTINGS.search(value):
            prompts += in_text(value)
        elif key.lower() in ("description", "comment", "title", "caption"):
            remarks += in_text(value)
    return Recorded(tuple(prompts), tuple(remarks))


def in_text(text: str) -> list[str]:
    """The prompts in plain text, in AUTOMATIC1111's parameters, in a JSON record or in a ComfyUI graph."""
    texts: Iterable[str] = [_SETTINGS.split(text, maxsplit=1)[0]]
    if text.lstrip().startswith(("{", '"')):
        with suppress(ValueError, RecursionError):
            texts = list(_in_json(json.loads(text)))
    cleaned = (_EXTRA_NETWORK.sub("", each).encode(errors="replace").decode().strip() for each in texts)
    return list(dict.fromkeys(filter(None, cleaned)))


def _png_fields(data: bytes) -> Iterator[tuple[str, str]]:
    """Text may follow the pixels, where Pillow's own reader finds it only by decoding them."""
    file = io.BytesIO(data)
    file.seek(8)
    stream = PngImagePlugin.PngStream(file)
    kind = b""
    with suppress(*pixels.DAMAGE):
        while kind != b"IEND":
            kind, start, length = stream.read()
            if kind in (b"tEXt", b"zTXt", b"iTXt"):
                stream.call(kind, start, length)
            file.seek(start + length + 4)
    yield from stream.im_text.items()


def _exif_fields(file: Image.Image) -> Iterator[tuple[str, str]]:
    exif = file.getexif()
    for tag in (ExifTags.Base.ImageDescription, ExifTags.Base.Make, ExifTags.Base.Model):
        value = exif.get(tag)
        if isinstance(value, str) and value.lower().startswith("prompt:"):  # ComfyUI's WebP files
            yield "prompt", value[len("prompt:") :]
        elif isinstance(value, str) and tag == ExifTags.Base.ImageDescription:
            yield "description", value
    comment = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.UserComment)
    if isinstance(comment, bytes):  # Its first eight bytes name the encoding.
        yield "comment", comment[8:].decode("utf-16-be" if comment.startswith(b"UNICODE") else "utf-8", "replace")


def _in_json(document: Any) -> Iterator[str]:
    if isinstance(document, str):
        yield document
    elif isinstance(document, dict):
        record = document.get("sui_image_params", document)  # SwarmUI
        fields = {key.lower(): value for key, value in record.items()} if isinstance(record, dict) else {}
        yield from [fields[key] for key in _PROMPT_KEYS if isinstance(fields.get(key), str)][:1]
        nodes = {key: node.get("inputs") for key, node in document.items() if isinstance(node, dict)}
        yield from _in_graph({key: inputs for key, inputs in nodes.items() if isinstance(inputs, dict)})


def _in_graph(nodes: dict[str, dict[str, Any]]) -> Iterator[str]:
    """The texts that lead to a sampler's positive input. A graph also holds negative prompts and unused nodes."""
    wanted = [target for inputs in nodes.values() for name, target in _links(inputs) if name == "positive"]
    wanted = wanted or [target for inputs in nodes.values() for name, target in _links(inputs) if name == "guider"]
    if not wanted:
        negative = {target for inputs in nodes.values() for name, target in _links(inputs) if name == "negative"}
        wanted = [key for key in nodes if key not in negative]
    seen = set()
    while wanted:
        key = wanted.pop()
        if key in nodes and key not in seen:
            seen.add(key)
            inputs = {name: value for name, value in nodes[key].items() if "negative" not in name}
            yield from (text for name, text in inputs.items() if isinstance(text, str) and _NODE_TEXTS.fullmatch(name))
            wanted += [target for _, target in _links(inputs)]


def _links(inputs: dict[str, Any]) -> list[tuple[str, str]]:
    """Each input that another node feeds, with that node's key."""
    return [(name, str(value[0])) for name, value in inputs.items() if isinstance(value, list) and len(value) == 2]
