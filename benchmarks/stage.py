"""The study that simulated raters vote on, and a look behind the server at what it stored."""

import argparse
import json
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import permutations, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import psycopg
import tomlkit
from PIL import Image

from benchmarks.installation import Installation, installed
from benchmarks.services import Postgres

SLUG = "crowd"
DATABASES = ("postgres", "sqlite")

Answers = dict[str, list[Any]]
"""What a trial must store for each value that raters send as `choice`."""


class Kind(NamedTuple):
    """A kind of answer, and the study that asks for it."""

    answers: Answers
    criteria: dict[str, Any]
    voting: dict[str, Any]


_SIDES = {"left": 0, "right": 1}
_EVEN = {"allow_ties": True, "allow_both_bad": True}
SIDE = Kind({side: [place] for side, place in _SIDES.items()}, {}, _EVEN)
TIE = Kind({"tie": ["tie"], "both_bad": ["both_bad"]}, {}, _EVEN)
THREE_CRITERIA = Kind(
    {"&choice=".join(sides): [_SIDES[side] for side in sides] for sides in product(_SIDES, repeat=3)},
    {name: {"question": f"Which is better in {name}?"} for name in ("quality", "alignment", "all")},
    {},
)
RANKING = Kind(
    {"".join(str(place + 1) for place in order): [list(order)] for order in permutations(range(4))},
    {"order": {"question": "Put them in order.", "kind": "rank"}},
    {"methods_per_trial": 4},
)
RATING = Kind(
    {str(rating): [rating] for rating in range(1, 6)},
    {"fit": {"question": "How well does it fit?", "kind": "scale", "labels": list("12345")}},
    {},
)


@contextmanager
def fresh_installation(database: str) -> Iterator[Installation]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="diptych-benchmark-")))
        variables = {"DATABASE_URL": stack.enter_context(Postgres()).new_database()} if database == "postgres" else {}
        yield stack.enter_context(installed(folder, **variables))


def open_study(
    installation: Installation,
    *,
    prompts: int,
    methods: int,
    votes_each: int,
    image_size: int = 64,
    slug: str = SLUG,
    kind: Kind = SIDE,
) -> None:
    """Import smooth noise, which at 512 px makes files as large as a diffusion model's. A rerun changes the rules."""
    folder, names = installation.folder / slug, [f"method-{number}" for number in range(methods)]
    photos = {"photos": "photos"} if any(each.get("show_reference") for each in kind.criteria.values()) else {}
    if not folder.exists():
        random, side = np.random.default_rng(0), image_size // 8
        for name in [*names, *photos]:
            (folder / name).mkdir(parents=True)
            for prompt in range(prompts):
                noise = random.integers(64, 192, (side, side, 3), dtype=np.uint8)
                Image.fromarray(noise).save(folder / name / f"p{prompt}.png", compress_level=0)
        (folder / "prompts.csv").write_text("id,prompt\n" + "".join(f"p{n},{prompt_text(n)}\n" for n in range(prompts)))
    study = {
        "slug": slug,
        "prompts": "prompts.csv",
        "simulated": True,
        "image_size": image_size,
        "methods": {name: {"kind": "import", "folder": name} for name in names},
        "criteria": kind.criteria,
        "voting": {"max_votes_per_rater": votes_each, "new_raters_per_address": 1_000_000} | kind.voting,
    }
    (folder / "study.toml").write_text(tomlkit.dumps(study | photos))
    installation.run("apply", folder / "study.toml")
    installation.run("open", slug)


def prompt_text(number: int) -> str:
    return f"A watercolour of harbour number {number} with two red boats and a lighthouse at dusk"


def query(installation: Installation, statement: str) -> list[tuple[Any, ...]]:
    url, file = installation.env.get("DATABASE_URL"), installation.home / "diptych.sqlite3"
    connection = psycopg.connect(url, autocommit=True) if url else sqlite3.connect(file, 60, isolation_level=None)
    with closing(connection):
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else []


def audit(installation: Installation, acknowledged: dict[int, list[Any]]) -> dict[str, int]:
    """How the stored votes differ from what raters were told. Every number should be zero."""
    real = "FROM study_trial t JOIN study_rater r ON r.id = t.rater_id WHERE r.pseudonym <> 'earlier' AND answers <> ''"
    rows = query(installation, f"SELECT ticket, answers, rater_id, item_id {real}")
    stored = {ticket: json.loads(answers) for ticket, answers, _, _ in rows}
    miscounted = """
        SELECT count(*) FROM study_item p
        LEFT JOIN (SELECT item_id, count(*) AS n FROM study_trial WHERE held GROUP BY item_id) t ON t.item_id = p.id
        WHERE p.dealt <> coalesce(t.n, 0)
    """
    return {
        "lost": sum(stored.get(ticket) != choice for ticket, choice in acknowledged.items()),
        "doubled": len(rows) - len({row[2:] for row in rows}) + len(stored.keys() - acknowledged.keys()),
        "miscounted_pairs": query(installation, miscounted)[0][0],
    }


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--quick", action="store_true", help="a short run, too short to quote")
    return parser


def conclude(result: dict[str, Any], as_json: bool, is_right: bool) -> int:
    print(json.dumps(result, indent=None if as_json else 2))
    return 0 if is_right else 1
