"""The tables of a Hub dataset, described once for Parquet, the card and Croissant."""

import json
from typing import NamedTuple

import pyarrow as pa


class Kind(NamedTuple):
    arrow: pa.DataType
    croissant: str


TEXT = Kind(pa.string(), "sc:Text")
INTEGER = Kind(pa.int32(), "sc:Integer")
LARGE_INTEGER = Kind(pa.int64(), "sc:Integer")
BOOLEAN = Kind(pa.bool_(), "sc:Boolean")
TIME = Kind(pa.timestamp("ms", "UTC"), "sc:DateTime")
IMAGE = Kind(pa.struct({"bytes": pa.binary(), "path": pa.string()}), "sc:ImageObject")

TABLES = {
    "votes": {
        "rater": (TEXT, "A random pseudonym, used in this study only."),
        "prompt": (TEXT, "The prompt's id."),
        "left": (TEXT, "The method shown on the left."),
        "right": (TEXT, "The method shown on the right."),
        "choice": (TEXT, "left, right, tie or both_bad."),
        "prompt_text": (TEXT, "The prompt as the rater read it."),
        "category": (TEXT, "The prompt's category, if it has one."),
        "left_image": (TEXT, "The left image's id; null if that image is held back."),
        "right_image": (TEXT, "The right image's id; null if that image is held back."),
        "time": (TIME, "When the vote was stored."),
        "response_ms": (INTEGER, "Milliseconds from seeing both images to answering; null without JavaScript."),
        "excluded": (BOOLEAN, "True if the vote does not count in the results."),
        "exclusion_reason": (TEXT, "Why it does not count."),
        "comparison_a": (TEXT, "The method whose wins the results count in this comparison."),
        "live": (BOOLEAN, "True if the results need intervals that stay valid under repeated looks."),
        "planned_votes": (LARGE_INTEGER, "The planned size that those intervals go by, if there is one."),
        "simulated": (BOOLEAN, "True if a script cast the vote."),
    },
    "images": {
        "id": (TEXT, "The SHA-256 of the original file."),
        "image": (IMAGE, "The image at its full size."),
        "width": (INTEGER, "In pixels."),
        "height": (INTEGER, "In pixels."),
    },
    "prompts": {
        "id": (TEXT, "The prompt's id."),
        "text": (TEXT, "The prompt."),
        "category": (TEXT, "Its category, if it has one."),
        "questions": (TEXT, "Its TIFA questions, as JSON."),
        "questions_by": (TEXT, "The language model that drafted the questions, if one did."),
    },
    "outputs": {
        "method": (TEXT, "The method."),
        "prompt": (TEXT, "The prompt's id."),
        "image": (TEXT, "The id of the method's image for that prompt."),
        "provenance": (TEXT, "Model revision, settings, seed and library versions, as JSON."),
        "selection": (TEXT, "For a selector, its scorer and every candidate's score, as JSON."),
    },
}


def arrow_schema(table: str) -> pa.Schema:
    """`datasets` decodes the columns that the schema's metadata calls images, and infers the rest."""
    kinds = {column: kind for column, (kind, _) in TABLES[table].items()}
    features = {column: {"_type": "Image"} for column, kind in kinds.items() if kind is IMAGE}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return pa.schema({column: kind.arrow for column, kind in kinds.items()}, metadata if features else None)
