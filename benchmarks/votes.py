"""Votes per second: 16 simulated raters who never pause, on 1,000 prompts, against oTree's live page.

Both servers use PostgreSQL with its default settings, and share the machine with it and with the raters. Ours is
`diptych serve` as it comes, with one vote per request, each committed before its reply. Rounds alternate, and each
figure is from the median round. CPU time is that of the server and the database together. `ratio` is that of the
slowest kind of answer: a side, a tie, three criteria, a ranking of four or a rating.
"""

import asyncio
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import psutil

from benchmarks import otree_peer, stage
from benchmarks.crowd import Crowd
from benchmarks.installation import Installation
from benchmarks.services import Postgres, wait_until

RATERS, PROMPTS, METHODS = 16, 1000, 3
WHOLE_DECK = 3 * PROMPTS
WARM_UP_S = 2
OTHER_STUDIES = {"three_criteria": stage.THREE_CRITERIA, "ranking": stage.RANKING, "rating": stage.RATING}

Figures = dict[str, Any]


def cpu_seconds() -> float:
    """The CPU time of everything that this process started. Only one server is under load at a time."""
    total = 0.0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:4])
    return total


async def load(crowd: Crowd | otree_peer.Session, seconds: float) -> Figures:
    crowd.ending = False
    raters = asyncio.gather(*(crowd.keep_voting(seat) for seat in range(RATERS)))
    await asyncio.sleep(WARM_UP_S)
    server, own, began = cpu_seconds(), time.process_time(), time.perf_counter()
    await asyncio.sleep(seconds)
    ended, own, server = time.perf_counter(), time.process_time() - own, cpu_seconds() - server
    crowd.ending = True
    await raters
    waits = [1000 * took for at, took in crowd.timings if began <= at <= ended]
    return {
        "votes_per_s": round(len(waits) / (ended - began)),
        "p50_ms": round(float(np.percentile(waits, 50)), 1),
        "p99_ms": round(float(np.percentile(waits, 99)), 1),
        "cpu_ms_per_vote": round(1000 * server / len(waits), 2),
        "raters_cpu_ms_per_vote": round(1000 * own / len(waits), 2),
    }


class Ours:
    """A served study, and every vote that it has acknowledged."""

    def __init__(self, installation: Installation, seconds: float, image_size: int) -> None:
        self.installation, self.seconds, self.image_size = installation, seconds, image_size
        self.acknowledged: dict[int, list[Any]] = {}
        self.cap(WHOLE_DECK)
        self.server = installation.serve()

    def cap(self, votes: int) -> None:
        size = self.image_size
        stage.open_study(self.installation, prompts=PROMPTS, methods=METHODS, votes_each=votes, image_size=size)

    def add_study(self, slug: str, kind: stage.Kind) -> Callable[[], Figures]:
        """Open a study that asks for another kind of answer, on the same server. Returns what runs a round on it."""
        methods = max(METHODS, kind.voting.get("methods_per_trial", 0))
        stage.open_study(
            self.installation, prompts=PROMPTS, methods=methods, votes_each=WHOLE_DECK, slug=slug, kind=kind
        )
        return partial(self.round, kind=kind, slug=slug)

    def round(self, images: bool = False, kind: stage.Kind = stage.SIDE, slug: str = stage.SLUG) -> Figures:
        crowd = Crowd(self.installation.port, slug, images=images, kind=kind, acknowledged=self.acknowledged)
        figures = asyncio.run(load(crowd, self.seconds))
        return figures | {"dealing_p99_ms": round(1000 * float(np.percentile(crowd.hand_timings, 99)), 1)}

    def store_a_million(self) -> None:
        """Add 10,000 earlier raters with 100 votes each to the study."""
        for statement in _MILLION:
            stage.query(self.installation, statement)
        if "DATABASE_URL" in self.installation.env:  # What autovacuum would have done while they came in.
            stage.query(self.installation, "VACUUM ANALYZE")
            stage.query(self.installation, "CHECKPOINT")


_MILLION = [
    """
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
    INSERT INTO study_rater (study_id, token, pseudonym, consent_id, preview, decision, decision_reason, created_at,
                             terms, ending)
    SELECT c.study_id, 'earlier' || i, 'earlier', c.id, false, '', '', c.created_at,
           '{"quota": 100, "panel": null}', 'complete'
    FROM n, study_consent c
    """,
    """
    INSERT INTO study_trial (rater_id, item_id, ticket, fingerprint, position, layout,
                             held, state, answers, answered_at)
    SELECT r.id, p.id, p.id, p.fingerprint, p.id, '01', true, 'answered', '[0]', 0
    FROM study_rater r JOIN study_item p ON p.id % 30 = r.id % 30 WHERE r.pseudonym = 'earlier'
    """,
    "UPDATE study_item SET dealt = (SELECT count(*) FROM study_trial WHERE item_id = study_item.id AND held)",
    "UPDATE study_comparison SET dealt = (SELECT sum(dealt) FROM study_item WHERE comparison_id = study_comparison.id)",
]


def largest_web_process_mb(server: subprocess.Popen[bytes]) -> int:
    children = psutil.Process(server.pid).children()
    return round(max(child.memory_info().rss for child in children if "background" not in child.cmdline()) / 1e6)


def medians(rounds: int, **runs: Callable[[], Figures]) -> dict[str, Figures]:
    measured = [{name: run() for name, run in runs.items()} for _ in range(rounds)]
    return {name: sorted((m[name] for m in measured), key=lambda f: f["votes_per_s"])[rounds // 2] for name in runs}


def measure(seconds: float, rounds: int) -> Figures:
    with (
        stage.fresh_installation("postgres") as small,
        stage.fresh_installation("postgres") as large,
        stage.fresh_installation("sqlite") as embedded,
        Postgres() as theirs,
        otree_peer.serving(theirs.new_database(), PROMPTS, RATERS) as peer,
    ):
        ours, million, sqlite = Ours(small, seconds, 512), Ours(large, seconds, 64), Ours(embedded, seconds, 64)
        million.store_a_million()
        result: Figures = medians(
            rounds,
            otree=lambda: asyncio.run(load(peer, seconds)),
            postgres=ours.round,
            ties=lambda: ours.round(kind=stage.TIE),
            **{slug: ours.add_study(slug, kind) for slug, kind in OTHER_STUDIES.items()},
            million_stored=million.round,
            sqlite=sqlite.round,
            with_images=lambda: ours.round(images=True),
        )
        ours.cap(100)
        result |= medians(rounds, new_rater_every_100_votes=ours.round)
        wait_until(lambda: peer.stored() == len(peer.timings), "oTree to store the votes that it acknowledged", 10)
        audits = [stage.audit(side.installation, side.acknowledged) for side in (ours, million, sqlite)]
        rate = {name: figures["votes_per_s"] for name, figures in result.items()}
        kinds = {"side": "postgres", "tie": "ties"} | {slug: slug for slug in OTHER_STUDIES}
        ratios = {f"{kind}_ratio": round(rate[run] / rate["otree"], 2) for kind, run in kinds.items()}
        return result | {
            "cores": os.cpu_count(),
            "web_process_mb": largest_web_process_mb(ours.server),
            "discrepancies": sum(sum(audit.values()) for audit in audits),
            "million_share": round(rate["million_stored"] / rate["postgres"], 2),
            "cpu_ratio": round(result["otree"]["cpu_ms_per_vote"] / result["postgres"]["cpu_ms_per_vote"], 2),
            **ratios,
            "ratio": min(ratios.values()),
        }


def main() -> int:
    options = stage.command_line(__doc__).parse_args()
    result = measure(seconds=3, rounds=1) if options.quick else measure(seconds=10, rounds=3)
    return stage.conclude(result, options.json, not result["discrepancies"])


if __name__ == "__main__":
    sys.exit(main())
