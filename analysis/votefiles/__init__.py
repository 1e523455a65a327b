"""Vote files from anywhere: our own exports, arena logs, and other tools' tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from analysis.errors import InputError
from analysis.votefiles.choices import given_words
from analysis.votefiles.columns import given_names
from analysis.votefiles.joining import VoteFile, joined
from analysis.votefiles.reading import read_file

__all__ = ["VoteFile", "read_votes"]


def read_votes(
    path: Path | str | Sequence[Path | str],
    columns: Mapping[str, str] | None = None,
    choices: Mapping[str, str] | None = None,
) -> VoteFile:
    """Read one file or several, in CSV, Excel, JSON, JSON Lines or Parquet.

    `columns` maps our column names to the files'. `choices` maps their words to left, right, tie, both_bad or skip,
    or to the numbers of ratings and ranks.
    """
    paths = [Path(path)] if isinstance(path, Path | str) else [Path(each) for each in path]
    if not paths:
        raise InputError("Name at least one file of votes.")
    names, words = given_names(columns or {}), given_words(choices or {})
    # Files from one study often share their name, and differ in their folder.
    distinct = len({each.name for each in paths}) == len(paths)
    files = [read_file(each, each.name if distinct else str(each), names, words) for each in paths]
    used = {theirs for file in files for theirs in file.sources.values()}
    for theirs in names.values():
        if theirs not in used:
            raise InputError(f"{files[0].name} has no column called “{theirs}”. Its columns are {files[0].columns}.")
    return joined(files)
