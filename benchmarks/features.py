"""Time and peak memory of every command that loads no model, of every page and of the API's calls, by size.

python -m benchmarks.features [--scales 1 10 100] [--images 10000] [--database postgres]

`ratio` is how the worst command's growth compares with linear growth: 1 or more means that none is worse than linear.
"""

import json
import os
import re
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import requests
import tomlkit
from PIL import Image

from benchmarks import api_calls, console, stage, uploading
from benchmarks.installation import Installation
from benchmarks.measuring import measure
from study.common.progress import chunks

PROMPTS, VOTES = 1011, 5093
QUESTIONS = 7  # To a prompt, as in diverse-1k.
METHODS = ("m0", "m1", "m2")
SIDE = 64
LARGE_IMAGES, LARGE_SIDE = 10_000, 512
HELP_S, PAGE_MS, MEMORY_MB, BUSY_SHARE = 0.5, 200, 500, 0.85

READS_IMAGES = re.compile(r"apply .*study|open|export .* (dpo|hf|images) |backup")
SETTING_UP = [
    "--help",
    "init fresh",
    "prompts import pool prompts.csv --questions questions.json",
    "prompts list pool --json",
    "prompts export pool --out pool.csv",
    "prompts export pool --out pool.json",
    "prompts import again pool.json",
    "prompts sample pool --into part --size 500",
    "prompts merge part pool --into both",
    "apply drawn.toml",
    "generate drawn --dry-run",
    "apply study.toml",
    "apply ./study.toml",  # Again, with nothing to change.
    "open large",
]
WITH_VOTES = [
    "status large",
    "results large",
    "raters list large",
    "raters payments large",
    "pause large",
    "close large",
    "report large --out report",
    *(f"export large --format {name} --out out.{name}" for name in ("csv", "jsonl", "arena", "dpo", "hf", "images")),
    "analyze out.csv",
    "plan",
    "doctor",
    "backup all.zip",
]


def write_prompts(folder: Path, prompts: int) -> None:
    rows = (f"p{n},{stage.prompt_text(n)},c{n % 13}\n" for n in range(prompts))
    (folder / "prompts.csv").write_text("id,prompt,category\n" + "".join(rows))
    same = {"choices": ["yes", "no"], "answer": "yes", "element": "boat", "element_type": "object"}
    questions = (
        {"id": f"p{n}", "caption": stage.prompt_text(n), "question": f"is boat {k} in harbour {n}?", **same}
        for n in range(prompts)
        for k in range(QUESTIONS)
    )
    (folder / "questions.json").write_text("[\n" + ",\n".join(map(json.dumps, questions)) + "\n]")


def write_drawn_study(folder: Path) -> None:
    """The ImageSelect preset, which is only planned here, with a pool of its own."""
    preset = tomlkit.parse(files("study").joinpath("presets/imageselect.toml").read_text()).unwrap()
    own = {"slug": "drawn", "prompts": "prompts.csv", "questions": "questions.json"}
    (folder / "drawn.toml").write_text(tomlkit.dumps(preset | own))


def write_imported_study(folder: Path, prompts: int, methods: Sequence[str], side: int, suffix: str) -> None:
    """Smooth noise, which at 512 px makes files as large as a diffusion model's."""

    def write(method: int, prompt: int) -> None:
        noise = np.random.default_rng([method, prompt]).integers(64, 192, (side // 8, side // 8, 3), dtype=np.uint8)
        picture = Image.fromarray(noise).resize((side, side), Image.Resampling.BILINEAR)
        picture.save(folder / methods[method] / f"p{prompt}.{suffix}", compress_level=1)

    for method in methods:
        (folder / method).mkdir()
    slots = list(product(range(len(methods)), range(prompts)))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda chunk: [write(*slot) for slot in chunk], chunks(slots, 100)))
    study = {
        "slug": "large",
        "prompts": "pool",
        "simulated": True,
        "image_size": side,
        "compare": [[methods[0], other] for other in methods[1:]],
        "methods": {method: {"kind": "import", "folder": method} for method in methods},
    }
    (folder / "study.toml").write_text(tomlkit.dumps(study))


def forget_images(folder: Path) -> None:
    """Have every size read its images from disk. A small study would otherwise find more of them in memory."""
    for parent, _, names in os.walk(folder) if hasattr(os, "posix_fadvise") else ():
        for name in names:
            if name.endswith((".jpg", ".png")):
                file = os.open(f"{parent}/{name}", os.O_RDONLY)
                os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
                os.close(file)


def time_commands(diptych: Installation, commands: list[str]) -> dict[str, dict[str, float]]:
    figures = {}
    for command in commands:
        if READS_IMAGES.match(command):
            os.sync()
            forget_images(diptych.folder)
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


def time_api(diptych: Installation, database: str) -> dict[str, dict[str, float]]:
    """Each call has the memory that the server's largest process holds after all of them."""
    uploading.add_token(diptych)
    server = diptych.serve()
    calls = api_calls.time_calls(diptych, METHODS)
    held = max(process.memory_info().rss for process in psutil.Process(server.pid).children(recursive=True))
    server.terminate()
    server.wait()
    figures = {name: taken | {"peak_mb": round(held / 1e6)} for name, taken in calls.items()}
    with stage.fresh_installation(database) as site:
        uploading.add_token(site)
        site.serve()
        diptych.env["DIPTYCH_TOKEN"] = site.env["DIPTYCH_TOKEN"]
        for name in ("push", "push again"):
            figures[name] = measure(diptych, "push", "large", "--to", site.url)
            print(f"  {name}: {figures[name]}", file=sys.stderr)
    return figures


def at_scale(scale: int, database: str) -> dict[str, Any]:
    print(f"{scale}×", file=sys.stderr)
    with stage.fresh_installation(database) as diptych, stage.fresh_installation(database) as other:
        diptych.env["PYTHONPATH"] = str(Path(__file__).parents[1])
        write_prompts(diptych.folder, PROMPTS * scale)
        write_drawn_study(diptych.folder)
        write_imported_study(diptych.folder, PROMPTS * scale, METHODS, SIDE, "jpg")
        diptych.run("status")
        commands = time_commands(diptych, SETTING_UP)
        paths = diptych.python(
            "import json; from benchmarks import console, seed; study = Study.objects.get(slug='large')\n"
            f"seed.add_votes(study, {VOTES * scale}, 75); seed.add_scores(study)\n"
            "print(json.dumps(console.pages(study)))"
        )
        pages = time_pages(diptych, json.loads(paths))
        commands |= time_commands(diptych, WITH_VOTES)
        commands |= time_api(diptych, database)
        (diptych.folder / "all.zip").rename(other.folder / "all.zip")
        return {"commands": commands | time_commands(other, ["restore all.zip"]), "pages_ms": pages}


def large_images(count: int, database: str) -> dict[str, dict[str, float]]:
    """The commands that decode every image, with how many cores each keeps busy."""
    print(f"{count:,} images of {LARGE_SIDE} px", file=sys.stderr)
    with stage.fresh_installation(database) as diptych:
        write_prompts(diptych.folder, count // 2)
        write_imported_study(diptych.folder, count // 2, METHODS[:2], LARGE_SIDE, "png")
        diptych.run("prompts", "import", "pool", "prompts.csv")
        figures = time_commands(diptych, ["apply study.toml", "open large"])
    return {command: f | {"cores": round(f["cpu_seconds"] / f["seconds"], 2)} for command, f in figures.items()}


def against_linear(found: dict[int, dict[str, Any]]) -> dict[str, float]:
    return {
        f"{command}, {small}× to {large}×": (large / small)
        / (found[large]["commands"][command]["seconds"] / before["seconds"])
        for small, large in pairwise(found)
        for command, before in found[small]["commands"].items()
    }


def misses(found: dict[int, dict[str, Any]], images: dict[str, dict[str, float]]) -> Iterator[str]:
    yield from (f"{name} grows faster than its input" for name, ratio in against_linear(found).items() if ratio < 1)
    for scale, figures in found.items():
        for command, taken in figures["commands"].items():
            if taken["peak_mb"] > MEMORY_MB:
                yield f"{command} takes {taken['peak_mb']} MB at {scale}×"
            if command == "--help" and taken["seconds"] > HELP_S:
                yield f"--help takes {taken['seconds']} s"
        for page, ms in figures["pages_ms"].items():
            if scale <= 10 and ms > PAGE_MS:
                yield f"{page} takes {ms} ms at {scale}×"
    for command, taken in images.items():
        if taken["cores"] < BUSY_SHARE * (os.cpu_count() or 1):
            yield f"{command} keeps only {taken['cores']} cores busy"


def main() -> int:
    parser = stage.command_line(__doc__)
    parser.add_argument("--scales", type=int, nargs="*")
    parser.add_argument("--images", type=int, help=f"how many images of {LARGE_SIDE} px to import, or 0")
    parser.add_argument("--database", choices=stage.DATABASES, default="sqlite")
    parser.set_defaults(scales=[1, 10, 100], images=LARGE_IMAGES)
    arguments = parser.parse_args()
    scales, count = ([1], 0) if arguments.quick else (sorted(arguments.scales), arguments.images)
    found = {scale: at_scale(scale, arguments.database) for scale in scales}
    images = large_images(count, arguments.database) if count else {}
    ratio = min((round(ratio, 2) for ratio in against_linear(found).values()), default=None)
    result = {"scales": found, "large_images": images, "misses": list(misses(found, images)), "ratio": ratio}
    return stage.conclude(result, arguments.json, is_right=True)


if __name__ == "__main__":
    sys.exit(main())
