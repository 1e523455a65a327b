"""The tables that lead a study's results, for all its votes and for each source apart."""

from dataclasses import replace

from analysis.exhibits import kind_tables, tables
from analysis.exhibits.markup import Table
from analysis.results import Results
from analysis.summary import Summary
from analysis.wording import counted
from study.models.imported_votes import OWN


def headlines(summary: Summary) -> list[Table]:
    every = (tables.comparisons(summary), *kind_tables.headline(summary), tables.ranking(summary))
    return [table for table in every if table.data.height]


def by_source(found: Results) -> list[Table]:
    """Empty for a study without imported votes."""
    shown = []
    for number, (source, summary) in enumerate(found.sources.items(), 1):
        origin = "cast on this site" if source == OWN else f"imported from “{source}”"
        opening = f"Only the {counted(summary.votes, 'vote')} {origin}."
        shown += [
            replace(table, name=f"source-{number}-{table.name}", caption=f"{opening} {table.caption}")
            for table in (headlines(summary) if summary.votes else ())
        ]
    return shown
