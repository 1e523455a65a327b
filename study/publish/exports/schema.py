"""The tables of a Hub dataset, described once for Parquet, the card and Croissant."""

import json
from collections.abc import Collection
from typing import NamedTuple

import pyarrow as pa

from study.config.rules import Rules


class Kind(NamedTuple):
    arrow: pa.DataType
    croissant: str


TEXT = Kind(pa.string(), "sc:Text")
INTEGER = Kind(pa.int32(), "sc:Integer")
LARGE_INTEGER = Kind(pa.int64(), "sc:Integer")
BOOLEAN = Kind(pa.bool_(), "sc:Boolean")
TIME = Kind(pa.timestamp("ms", "UTC"), "sc:DateTime")
IMAGE = Kind(pa.struct({"bytes": pa.binary(), "path": pa.string()}), "sc:ImageObject")

Columns = dict[str, tuple[Kind, str]]

VOTE_COLUMNS: Columns = {
    "rater": (TEXT, "A random pseudonym, used in this study only."),
    "prompt": (TEXT, "The prompt's id."),
    "left": (TEXT, "The method shown on the left."),
    "right": (TEXT, "The method shown on the right."),
    "choice": (TEXT, "left, right, tie or both_bad."),
    "margin": (INTEGER, "Of a graded preference: 1 for slightly better, 2 for much better; null for a tie."),
    "method": (TEXT, "The method whose image was rated, ranked or offered to pick."),
    "rating": (INTEGER, "The number of the label that the rater gave, from 1 for the worst."),
    "rating_max": (INTEGER, "How many labels the scale has."),
    "rank": (INTEGER, "The image's rank, from 1 for the best. Identical images share a rank."),
    "picked": (BOOLEAN, "True for the image that was picked, and its identical twins. In a tie, true for all."),
    "place": (INTEGER, "The image's place on the screen, from 1. Identical images were shown once, in one place."),
    "trial": (LARGE_INTEGER, "Equal for the rows of one trial."),
    "criterion": (TEXT, "The question that was answered. Never pool two of them."),
    "sample": (INTEGER, "Which of the methods' samples was shown, from 0."),
    "prompt_text": (TEXT, "The prompt as the rater read it."),
    "category": (TEXT, "The prompt's category, if it has one."),
    "left_image": (TEXT, "The left image's id; null if that image is held back."),
    "right_image": (TEXT, "The right image's id; null if that image is held back."),
    "image": (TEXT, "The id of that method's image; null if it is held back."),
    "reference": (TEXT, "The id of the prompt's reference image; null if it is held back."),
    "time": (TIME, "When the vote was stored."),
    "response_ms": (
        INTEGER,
        "Milliseconds from seeing the images to the trial's last answer; null without JavaScript.",
    ),
    "excluded": (BOOLEAN, "True if the vote does not count in the results."),
    "exclusion_reason": (TEXT, "Why it does not count."),
    "comparison_a": (TEXT, "The method whose wins the results count in this comparison."),
    "method_order": (INTEGER, "The method's position in the study. Results count the wins of the earlier of two."),
    "baseline": (TEXT, "The method that the others are set against."),
    "votes_per_pair": (INTEGER, "How many raters were to judge each item."),
    "live": (BOOLEAN, "True if the results need intervals that stay valid under repeated looks."),
    "planned_votes": (LARGE_INTEGER, "The planned size that those intervals go by, if there is one."),
    "simulated": (BOOLEAN, "True if a script cast the vote."),
    "source": (TEXT, "“this site”, or the name of an import. An imported vote has no time and no images."),
}
"""All that a table of votes may have, in order. A study has those that apply to it."""

_TABLES: dict[str, Columns] = {
    "votes": VOTE_COLUMNS,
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
        "reference": (TEXT, "The id of the reference image that raters saw with it."),
    },
    "outputs": {
        "method": (TEXT, "The method."),
        "prompt": (TEXT, "The prompt's id."),
        "sample": (INTEGER, "Which of the method's samples it is, from 0. A grid shows them in this order, by rows."),
        "image": (TEXT, "The id of the method's image for that prompt."),
        "provenance": (TEXT, "Model revision, settings, seed and library versions, as JSON."),
        "selection": (TEXT, "For a selector, its scorer and every candidate's score, as JSON."),
    },
}


def tables_of(rules: Rules, vote_columns: Collection[str]) -> dict[str, Columns]:
    """The tables, without the columns that the study has no use for."""
    unused = {
        "votes": VOTE_COLUMNS.keys() - vote_columns,
        "prompts": set() if rules.shows_reference else {"reference"},
        "outputs": set() if rules.voting.samples > 1 else {"sample"},
    }
    return {
        table: {name: about for name, about in columns.items() if name not in unused.get(table, ())}
        for table, columns in _TABLES.items()
    }


def arrow_schema(columns: Columns) -> pa.Schema:
    """`datasets` decodes the columns that the schema's metadata calls images, and infers the rest."""
    kinds = {column: kind for column, (kind, _) in columns.items()}
    features = {column: {"_type": "Image"} for column, kind in kinds.items() if kind is IMAGE}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return pa.schema({column: kind.arrow for column, kind in kinds.items()}, metadata if features else None)
