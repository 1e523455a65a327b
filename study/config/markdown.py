"""The Markdown of a study's instructions and consent text. HTML in it stays text, and script links are dropped."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import unquote

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token


def pictures_in(text: str) -> list[str]:
    """The files or addresses of the pictures that a text shows."""
    return [_name(picture) for picture in _pictures(_parser().parse(text))] if "![" in text else []


def is_address(name: str) -> bool:
    return bool(re.match(r"[a-z][a-z0-9+.-]+:|//", name, re.IGNORECASE))


def to_html(text: str, addresses: Mapping[str, str]) -> str:
    """`addresses` says where each picture is served. Any other is replaced by its description."""
    parser = _parser()
    tokens = parser.parse(text)
    for picture in _pictures(tokens):
        if _name(picture) in addresses:
            picture.attrSet("src", addresses[_name(picture)])
        else:
            picture.type = "text"
    return parser.renderer.render(tokens, parser.options, {})


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # Most commands do without it.

    return MarkdownIt("commonmark", {"html": False}).enable("table")


def _pictures(tokens: list["Token"]) -> Iterator["Token"]:
    return (child for token in tokens for child in token.children or [] if child.type == "image")


def _name(picture: "Token") -> str:
    return unquote(str(picture.attrs["src"]))
