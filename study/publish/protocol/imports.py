"""Votes that were cast elsewhere, of whose collection nothing is known."""

from collections.abc import Iterator

from analysis.results import Results
from analysis.wording import counted
from study.models.imported_votes import OWN
from study.publish.protocol import statistics, words


def added(together: Results) -> Iterator[str]:
    imported = {source: summary for source, summary in together.sources.items() if source != OWN}
    if not imported:
        return
    parts = [
        counted(each.votes, "vote")
        + (f" by {counted(each.raters, 'rater')}" if each.raters else "")
        + f" from “{source}”"
        for source, each in imported.items()
    ]
    yield (
        f"We also imported {words.each_of(parts)}. They were collected elsewhere, the account above does not cover "
        "them, and their raters are counted as different people from ours."
    )
    widened = ", with intervals that hold under repeated looks" if together.summary.live else ""
    yield f"All sources together have {counted(together.summary.votes, 'vote')}{widened}."
    yield from statistics.findings(together, "Over all sources, the")
