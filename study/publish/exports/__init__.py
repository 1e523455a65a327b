"""A study as datasets that other software reads. Each appears whole or not at all."""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from study.common.progress import Progress, silent
from study.errors import UserError

if TYPE_CHECKING:
    from study.models import Study


@dataclass(frozen=True)
class Format:
    """`suffix` suits a download: formats that are folders become a zip when their path ends in .zip.

    A format with `one_criterion` holds the answers to a single question.
    """

    summary: str
    suffix: str
    writer: str
    has_votes: bool = True
    one_criterion: bool = False


@dataclass(frozen=True)
class Exported:
    """How many rows were written, what one is, and sentences on what was left out."""

    count: int
    noun: str
    notes: list[str]


FORMATS = {
    "csv": Format("One row per vote, for spreadsheets and your own analysis", ".csv", "votes:write_csv"),
    "jsonl": Format("One JSON record per vote", ".jsonl", "votes:write_jsonl"),
    "arena": Format(
        "Battles as Chatbot Arena's rating code reads them", ".jsonl", "votes:write_arena", one_criterion=True
    ),
    "dpo": Format(
        "Preferred and rejected images in Pick-a-Pic's layout, for training", ".zip", "dpo:write", one_criterion=True
    ),
    "hf": Format("Votes, images and prompts with a dataset card, for the Hugging Face Hub", ".zip", "hub:write"),
    "images": Format(
        "Each method's outputs, as folders that can be imported again", ".zip", "outputs:write", has_votes=False
    ),
}


def export(
    study: "Study", format: str, out: Path, progress: Progress = silent, criterion: str | None = None
) -> Exported:
    """Write the study as it stands at one instant. `progress` is never called inside a transaction."""
    if format not in FORMATS:
        raise UserError(f"There is no format “{format}”. The formats are {', '.join(FORMATS)}.")
    if criterion is not None and not FORMATS[format].one_criterion:
        choosing = " and ".join(name for name, each in FORMATS.items() if each.one_criterion)
        raise UserError(f"Only {choosing} take a criterion. The format {format} is the same for all of them.")
    from study.actions import history, looks  # `diptych --help` reads FORMATS before Django is set up.

    chosen = [criterion] if FORMATS[format].one_criterion else []
    exported = resolve_name(f"{__name__}.{FORMATS[format].writer}")(study, out, progress, *chosen)
    if FORMATS[format].has_votes and exported.count:
        looks.record_look(study, f"in an export as {format}")
        exported.notes.extend(looks.cost_notes(study))
    history.record_export(study, format, exported.count)
    return exported
