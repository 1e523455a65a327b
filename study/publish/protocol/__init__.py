"""The one description of how a study was run, for the report's methods paragraph and the dataset card.

It says what a paper should say of its study (Otani et al. 2023). It is written from the votes and the history. Of the
study's settings it uses only those that cannot change once there are votes.
"""

from dataclasses import dataclass

import polars as pl

from analysis.exhibits.references import Paragraph, Part
from analysis.results import Results
from study.models import Study
from study.publish.protocol import collection, imports, materials, practice, statistics, task
from study.publish.protocol.collection import RECRUITMENT_GAP
from study.queries.course import course
from study.queries.looks import looks_at
from study.queries.results import own_results, with_imports
from study.queries.votes import one_per_trial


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
    """Call this within the consistent read that `votes`, the study's `votes_frame`, came from."""
    own, steps, counted = own_results(study, votes), course(study, votes), votes.remove("excluded")
    together, trials = with_imports(study, votes, own), one_per_trial(counted)
    parts = [
        *materials.compared(study, own),
        *materials.additions(study, steps, trials.height, own),
        *materials.retirements(study, steps, own),
        *materials.images(study, own),
        *task.procedure(study, counted),
        *practice.practice(study, trials),
        *collection.raters(study, trials, own),
        *collection.ties(study, counted),
        *collection.quality(study, trials, own),
        *collection.screening(study, trials, own),
        *collection.stopping(study, steps, trials),
        *statistics.method(study, own, looks_at(study, votes)),
        *statistics.findings(own),
        *imports.added(together),
    ]
    return Protocol(together, parts)
