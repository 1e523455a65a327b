"""Time and peak memory of every command that loads no model, and of every page, at the paper's size and beyond.

python -m benchmarks.features [--scales 1 10 100] [--database postgres]

`ratio` is how the worst command's growth compares with linear growth: 1 or more means that none is worse than linear.
"""

import json
import statistics
import sys
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import requests
import tomlkit
from PIL import Image

from benchmarks import console, stage
from benchmarks.exports import measure
from benchmarks.installation import Installation

PROMPTS, VOTES = 1011, 5093
METHODS = ("m0", "m1", "m2")
SIDE = 64
PAGE_MS, MEMORY_MB = 200, 500

SETTING_UP = [
    "--help",
    "init fresh",
    "prompts import pool prompts.csv",
    "prompts list pool --json",
    "prompts export pool --out pool.csv",
    "prompts sample pool --into part --size 500",
    "apply study.toml",
    "apply ./study.toml",  # Again, with nothing to change.
    "generate large --dry-run",
    "open large",
]
WITH_VOTES = [
    "status large",
    "results large",
    "raters list large",
    "pause large",
    "close large",
    "report large --out report",
    *(f"export large --format {name} --out out.{name}" for name in ("csv", "jsonl", "arena", "dpo", "hf", "images")),
    "analyze out.csv",
    "plan",
    "backup all.zip",
]


def write_inputs(folder: Path, prompts: int) -> None:
    random = np.random.default_rng(prompts)
    rows = (f"p{n},{stage.prompt_text(n)},c{n % 13}\n" for n in range(prompts))
    (folder / "prompts.csv").write_text("id,prompt,category\n" + "".join(rows))
    for method in METHODS:
        (folder / method).mkdir()
        for n in range(prompts):
            noise = Image.fromarray(random.integers(64, 192, (8, 8, 3), dtype=np.uint8))
            noise.resize((SIDE, SIDE), Image.Resampling.BILINEAR).save(folder / method / f"p{n}.jpg")
    study = {
        "slug": "large",
        "prompts": "prompts.csv",
        "simulated": True,
        "image_size": SIDE,
        "compare": [[METHODS[0], other] for other in METHODS[1:]],
        "methods": {method: {"kind": "import", "folder": method} for method in METHODS},
    }
    (folder / "study.toml").write_text(tomlkit.dumps(study))


def time_commands(diptych: Installation, commands: list[str]) -> dict[str, dict[str, float]]:
    figures = {}
    for command in commands:
        figures[command] = measure(diptych, *command.split())
        print(f"  {command}: {figures[command]}", file=sys.stderr)
    return figures


def time_pages(diptych: Installation, paths: dict[str, str]) -> dict[str, int]:
    """The median of several loads of each page, in milliseconds."""
    server = diptych.serve()
    researcher, newcomer, rater = console.log_in(diptych), requests.Session(), requests.Session()
    while "data-votes" not in researcher.get(diptych.url + paths["results/"]).text:
        time.sleep(0.5)
    link = f"{diptych.url}/s/large/"
    rater.get(link)
    rater.post(link, {"csrfmiddlewaretoken": rater.cookies["csrftoken"]})
    loads = {name: (researcher, diptych.url + path) for name, path in paths.items()}
    loads |= {"welcome": (newcomer, link), "vote": (rater, link)}
    times = {name: [console.timed(*load) for _ in range(5)] for name, load in loads.items()}
    server.terminate()
    server.wait()
    medians = {name: round(statistics.median(taken)) for name, taken in times.items()}
    print(f"  the slowest of {len(medians)} pages: {max(medians.values())} ms", file=sys.stderr)
    return medians


def at_scale(scale: int, database: str) -> dict[str, Any]:
    print(f"{scale}×", file=sys.stderr)
    with stage.fresh_installation(database) as diptych, stage.fresh_installation(database) as other:
        diptych.env["PYTHONPATH"] = str(Path(__file__).parents[1])
        write_inputs(diptych.folder, PROMPTS * scale)
        diptych.run("status")
        commands = time_commands(diptych, SETTING_UP)
        paths = diptych.python(
            "import json; from benchmarks import console, seed; study = Study.objects.get()\n"
            f"seed.add_votes(study, {VOTES * scale}, 75); print(json.dumps(console.pages(study)))"
        )
        pages = time_pages(diptych, json.loads(paths))
        commands |= time_commands(diptych, WITH_VOTES)
        (diptych.folder / "all.zip").rename(other.folder / "all.zip")
        return {"commands": commands | time_commands(other, ["restore all.zip"]), "pages_ms": pages}


def main() -> int:
    parser = stage.command_line(__doc__)
    parser.add_argument("--scales", type=int, nargs="+")
    parser.add_argument("--database", choices=stage.DATABASES, default="sqlite")
    arguments = parser.parse_args()
    scales = sorted(arguments.scales or ([1] if arguments.quick else [1, 10, 100]))
    found = {scale: at_scale(scale, arguments.database) for scale in scales}
    against_linear = {
        f"{command}, {small}× to {large}×": large
        / small
        * before["seconds"]
        / found[large]["commands"][command]["seconds"]
        for small, large in pairwise(scales)
        for command, before in found[small]["commands"].items()
    }
    misses = [f"{name} grows faster than its input" for name, ratio in against_linear.items() if ratio < 1]
    for scale, figures in found.items():
        misses += [
            f"{c} takes {f['peak_mb']} MB at {scale}×"
            for c, f in figures["commands"].items()
            if f["peak_mb"] > MEMORY_MB
        ]
        misses += [
            f"{p} takes {ms} ms at {scale}×" for p, ms in figures["pages_ms"].items() if scale <= 10 and ms > PAGE_MS
        ]
    ratio = round(min(against_linear.values()), 2) if against_linear else None
    return stage.conclude({"scales": found, "misses": misses, "ratio": ratio}, arguments.json, is_right=True)


if __name__ == "__main__":
    sys.exit(main())
