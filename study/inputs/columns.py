"""What people call their columns, most specific name first."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

ID_COLUMNS = ("prompt_id", "prompt id", "id")
TEXT_COLUMNS = ("prompt", "caption", "text", "prompts", "captions", "prompt_text", "prompt text")
FILE_COLUMNS = ("file_name", "filename", "file name", "image_name", "image_path", "file", "image", "photo", "path")
NUMBERING = re.compile(r"(.*[ _-])?(#|n[or°]\.?|num|number|index|idx|id|item|row)|unnamed: \d+|__index_level_0__")
CATEGORY_COLUMNS = ("category", "subset", "tag", "type")


def first_of(table: "pl.DataFrame", names: Sequence[str]) -> str | None:
    return next((name for name in names if name in table.columns), None)
