"""Upgrading a study with 10,000 prompts, 100,000 images and a million simulated votes from an earlier release.

The earlier release stores the study and exports its votes. This one then migrates it, and must export the same votes.
"""

import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks import stage

TARGET_S = 120


def measure(database: str, checkout: Path, python: Path, votes: int) -> dict[str, Any]:
    with stage.fresh_installation(database) as installation:
        before, after = installation.folder / "before.csv", installation.folder / "after.csv"
        for command in (
            ["benchmarks.seed", "--prompts", str(votes // 100), "--votes", str(votes)],
            ["study", "export", "large", "--out", str(before)],
        ):
            environment = installation.env | {"PYTHONPATH": str(checkout)}
            subprocess.run([python, "-m", *command], cwd=checkout, env=environment, check=True, capture_output=True)
        started = time.perf_counter()
        installation.run("prompts", "list")  # Any command migrates first.
        seconds = time.perf_counter() - started
        installation.run("export", "large", "--out", after)
        old, new = pl.read_csv(before), pl.read_csv(after)
        return {"seconds": round(seconds, 1), "same_votes": old.height == votes and new.select(old.columns).equals(old)}


def main() -> int:
    parser = stage.command_line(__doc__)
    parser.add_argument("checkout", type=Path, help="a checkout of the earlier release")
    parser.add_argument("--python", type=Path, help="the Python that runs it; by default that of its .venv")
    options = parser.parse_args()
    checkout, votes = options.checkout.resolve(), 10_000 if options.quick else 1_000_000
    python = options.python or checkout / ".venv/bin/python"
    runs = {database: measure(database, checkout, python, votes) for database in stage.DATABASES}
    result = runs | {"ratio": round(TARGET_S / max(run["seconds"] for run in runs.values()), 2)}
    return stage.conclude(result, options.json, all(run["same_votes"] for run in runs.values()))


if __name__ == "__main__":
    sys.exit(main())
