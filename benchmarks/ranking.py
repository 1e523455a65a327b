"""Bradley-Terry scores with intervals against arena-rank, and the time and memory of `diptych analyze`.

Both sides start from a table in memory with names as text, and the best of several warm runs counts. Ours also
clusters its intervals by rater and prompt, which arena-rank does not.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from platformdirs import user_cache_path

import analysis

PEER = "arena-rank==0.1.1"
ENVIRONMENT = user_cache_path("diptych", appauthor=False) / "peers" / PEER.replace("==", "-")
ROUNDS, REPEATS = 3, 3
ELO_TOLERANCE = 0.05
ARENA_NAMES = {"rater": "judge", "prompt": "question_id", "left": "model_a", "right": "model_b", "choice": "winner"}
# A child's peak memory starts at its parent's, so a fresh, small process launches the command that is measured.
MEASURED = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
printed = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, check=True).stdout
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(json.dumps([json.loads(printed)["votes"], seconds, used.ru_utime + used.ru_stime, megabytes]))
"""


def simulated_votes(votes: int, methods: int, raters: int, prompts: int, groups: int = 1) -> pl.DataFrame:
    """Uneven raters, a tenth of votes tied, and `groups` sets of `methods` methods that never meet."""
    rng = np.random.default_rng(0)
    first, group = rng.integers(methods, size=votes), rng.integers(groups, size=votes) * methods
    left, right = group + first, group + (first + rng.integers(1, methods, votes)) % methods
    strength = rng.normal(0, 0.7, methods * groups)
    choice = np.where(rng.random(votes) < 0.1, 2, rng.logistic(strength[left] - strength[right]) < 0)
    rater = rng.permutation(analysis.Population().raters(rng, 1, votes, raters))
    numbers = {"rater": rater, "prompt": rng.integers(prompts, size=votes), "left": left, "right": right}
    return pl.DataFrame(numbers).select(
        *(pl.format(f"{name}-{{}}", name).alias(name) for name in ("rater", "prompt")),
        *(pl.format("method-{}", side).alias(side) for side in ("left", "right")),
        choice=pl.Series(["left", "right", "tie"]).gather(choice),
    )


def as_arena_log(votes: pl.DataFrame) -> pl.DataFrame:
    return votes.with_columns(pl.col("choice").replace({"left": "model_a", "right": "model_b"})).rename(ARENA_NAMES)


def peer_python() -> Path:
    python, ready = ENVIRONMENT / "bin" / "python", ENVIRONMENT / PEER
    if not ready.exists():
        venv.create(ENVIRONMENT, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", PEER], check=True, stdout=sys.stderr)
        ready.touch()
    return python


def time_peer(log: Path) -> dict[str, Any]:
    command = [peer_python(), "-P", Path(__file__).with_name("arena_peer.py"), log, str(REPEATS)]
    quiet = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_OFFLINE": "1"}
    return json.loads(subprocess.run(command, env=quiet, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def time_ours(votes: pl.DataFrame) -> dict[str, Any]:
    seconds, cpu = [], []
    for _ in range(REPEATS):
        start, start_cpu = time.perf_counter(), time.process_time()
        (ranking,) = analysis.rank(votes)
        seconds.append(time.perf_counter() - start)
        cpu.append(time.process_time() - start_cpu)
    if any(standing.ci is None for standing in ranking.standings):
        raise RuntimeError(ranking.note)
    return {"seconds": min(seconds), "cpu": min(cpu), "elo": {each.method: each.elo for each in ranking.standings}}


def time_analyze(path: Path, votes: int) -> dict[str, float]:
    command = [sys.executable, "-c", MEASURED, sys.executable, "-P", "-m", "study", "analyze", str(path), "--json"]
    counted, seconds, cpu, megabytes = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    if counted != votes:
        raise RuntimeError(f"analyze counted {counted} of {votes} votes in {path.name}.")
    return {"seconds": round(seconds, 2), "cpu": round(cpu, 2), "megabytes": round(megabytes)}


def measure(size: dict[str, int], folder: Path) -> dict[str, Any]:
    votes = simulated_votes(**size)
    as_arena_log(votes).write_csv(folder / "arena.csv")
    # The sides take turns, so that a busy spell on the machine does not fall on one of them alone.
    rounds = [(time_ours(votes), time_peer(folder / "arena.csv")) for _ in range(ROUNDS)]
    ours, peer = (min(side, key=lambda run: run["seconds"]) for side in zip(*rounds, strict=True))
    gaps = np.array([elo - peer["elo"][method] for method, elo in ours["elo"].items()])
    files = {
        "votes.csv": votes.write_csv,
        "votes.parquet": votes.write_parquet,
        "arena.jsonl": as_arena_log(votes).write_ndjson,
        "500-groups.csv": simulated_votes(**size | {"methods": 4, "groups": 500}).write_csv,
    }
    for name, write in files.items():
        write(folder / name)
    return size | {
        "seconds": {"ours": round(ours["seconds"], 3), "arena-rank": round(peer["seconds"], 3)},
        "largest_elo_difference": round(float(np.abs(gaps - gaps.mean()).max()), 5),
        "analyze": {name: time_analyze(folder / name, size["votes"]) for name in files},
        "cpu_ratio": round(peer["cpu"] / ours["cpu"], 2),
        "ratio": round(peer["seconds"] / ours["seconds"], 2),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object on one line")
    for name, default in {"votes": 1_000_000, "methods": 100, "raters": 5000, "prompts": 10_000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    size = vars(parser.parse_args())
    indent = None if size.pop("json") else 2
    with tempfile.TemporaryDirectory() as folder:
        result = measure(size, Path(folder))
    print(json.dumps(result, indent=indent))
    return 0 if result["largest_elo_difference"] < ELO_TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
