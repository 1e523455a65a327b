"""The one description of how a study was run, for the report's methods paragraph and the dataset card.

It says what a paper should say of its study (Otani et al. 2023). It is written from the votes and the history. Of the
study's settings it uses only those that cannot change once there are votes.
"""

from dataclasses import dataclass

import polars as pl

from analysis.exhibits.references import Paragraph, Part
from analysis.results import Results
from study.models import Study
from study.publish.protocol import collection, materials, statistics
from study.publish.protocol.collection import RECRUITMENT_GAP
from study.queries.course import course
from study.queries.looks import looks_at
from study.queries.results import results


@dataclass(frozen=True)
class Protocol:
    """`results` holds the numbers that the sentences quote, and the caveats and warnings that go with them."""

    results: Results
    parts: list[Part]

    def paragraph(self) -> Paragraph:
        """For a paper, whose authors must fill any gap."""
        return Paragraph([*self.results.caveats, *self.parts, *self.results.warnings])

    def account(self) -> str:
        """For a page that shows the caveats and warnings apart, and is published as it is."""
        unstated = "How raters were recruited and paid is not stated."
        return Paragraph([unstated if part == RECRUITMENT_GAP else part for part in self.parts]).text


def protocol_of(study: Study, votes: pl.DataFrame) -> Protocol:
    """Call this within the consistent read that `votes` came from."""
    found, steps, counted = results(study, votes), course(study, votes), votes.remove("excluded")
    parts = [
        *materials.compared(study, found),
        *materials.additions(steps, found),
        *materials.images(study, found),
        *collection.procedure(study, counted),
        *collection.raters(study, counted, found),
        *collection.screening(study, counted, found),
        *collection.stopping(study, steps, found),
        *statistics.method(study, found, looks_at(study, votes)),
        *statistics.findings(found),
    ]
    return Protocol(found, parts)
