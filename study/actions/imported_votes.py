"""Adding a file of earlier votes to a study, and taking it out again. Neither touches the deck or the site's votes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from django.db import transaction

from analysis.wording import counted, sentences
from study.actions import freezing, history
from study.common import bulk
from study.common.hashing import digest
from study.common.validation import suggestion
from study.errors import UserError
from study.models import Event, ImportedVote, Study, VoteImport
from study.models.imported_votes import LONGEST_SOURCE, OWN

if TYPE_CHECKING:
    import polars as pl

    from analysis.votefiles import VoteFile


@dataclass(frozen=True)
class Imported:
    """The import that holds the file's votes. `added` is false if the study had them already."""

    source: str
    votes: int
    raters: int
    added: bool
    notes: list[str]

    @property
    def message(self) -> str:
        if not self.added:
            return f"The study already has these votes, from “{self.source}”. Nothing was changed."
        by = f" by {counted(self.raters, 'rater')}" if self.raters else ""
        return sentences(f"Imported {counted(self.votes, 'vote')}{by} as “{self.source}”.", *self.notes)


def import_votes(
    study: Study,
    path: Path,
    source: str | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    choices: Mapping[str, str] | None = None,
    criterion: str | None = None,
) -> Imported:
    """`source` is by default the file's name. `columns` and `choices` are those of `analysis.read_votes`."""
    # These bring NumPy and polars, which a web process that only removes an import does without.
    from analysis.votefiles import read_votes
    from study.queries import repeated_votes, vote_files

    source = _checked_source(source or path.name[-LONGEST_SOURCE:])
    file = read_votes(path, columns, choices)
    with transaction.atomic():
        freezing.lock_and_reread(study)
        notes = [*file.notes, *_check_simulated(study, file)]
        rows, left_out = vote_files.matched(study, file, criterion)
        repeated_votes.refuse_own_export(study, rows)
        content, renamed = repeated_votes.digest_of(rows), rows.with_columns(_pseudonyms(study, rows["rater"]))
        holder = study.vote_imports.filter(digest=content).first() or repeated_votes.import_with(study, renamed)
        if holder:
            return Imported(holder.source, holder.votes, holder.raters, False, [])
        if source.casefold() in {name.casefold() for name in study.vote_imports.values_list("source", flat=True)}:
            raise UserError(
                f"The study already has other votes from “{source}”. Give these another name with --source, or "
                "remove that import first. Nothing was imported."
            )
        origin = _store(study, source, content, file, renamed)
    return Imported(source, origin.votes, origin.raters, True, notes + left_out)


@transaction.atomic
def remove_import(study: Study, source: str) -> int:
    """Returns how many votes it had."""
    freezing.lock(study)
    imports = {each.source: each for each in study.vote_imports.all()}
    if source not in imports:
        raise UserError(f"The study “{study}” has no votes from “{source}”. {suggestion(source, imports)}".strip())
    origin = imports[source]
    origin.delete()
    text = f"Removed the {counted(origin.votes, 'vote')} imported from “{source}”"
    history.record(study, Event.Kind.IMPORT, text, before=_facts(origin))
    return origin.votes


def _checked_source(source: str) -> str:
    source = " ".join(source.split())
    if not 0 < len(source) <= LONGEST_SOURCE or not source.isprintable():
        raise UserError(f"The name of a source is 1 to {LONGEST_SOURCE} characters of plain text.")
    if source.casefold() == OWN:
        raise UserError(f"“{OWN}” stands for the votes that the study collects itself. Choose another name.")
    return source


def _check_simulated(study: Study, file: "VoteFile") -> list[str]:
    """A file that does not say is taken to be of the study's own sort."""
    if study.rules.simulated and not file.simulated and not file.real:
        return ["The study is simulated, so these votes are marked as simulated too."]
    if file.real if study.rules.simulated else file.simulated:
        ours, theirs = ("simulated", "real") if study.rules.simulated else ("real", "simulated")
        raise UserError(f"The file has {theirs} votes, and “{study}” is for {ours} ones. Nothing was imported.")
    return []


def _pseudonyms(study: Study, raters: "pl.Series") -> "pl.Series":
    """A file's names may be panel ids. One name has one pseudonym in a study, and none is like those of its raters."""
    names = {name: f"i{digest(study.salt, name)[:12]}" for name in raters.drop_nulls().unique()}
    return raters.replace(names)


def _store(study: Study, source: str, content: str, file: "VoteFile", rows: "pl.DataFrame") -> VoteImport:
    origin = study.vote_imports.create(
        source=source,
        digest=content,
        votes=rows["trial"].n_unique(),
        raters=rows["rater"].drop_nulls().n_unique(),
        live=file.live,
        planned_votes=file.planned_votes or None,
    )
    bulk.insert(ImportedVote(origin=origin), rows.columns, rows.iter_rows())
    text = f"Imported {counted(origin.votes, 'vote')} from “{source}”"
    history.record(study, Event.Kind.IMPORT, text, after=_facts(origin))
    return origin


def _facts(origin: VoteImport) -> dict[str, str | int]:
    return {"source": origin.source, "votes": origin.votes, "raters": origin.raters}
