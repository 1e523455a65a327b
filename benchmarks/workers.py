"""`diptych generate` with one worker and with eight, for a program that sleeps 0.2 s over each image.

Both set-ups are timed over the whole command: the embedded one starts its own workers, and on Redis with PostgreSQL
they are running already. One worker's time grows in proportion to the images, so it is given a share of them, and its
time for all is worked out from that, counting its start-up once.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import tomlkit

from benchmarks.installation import Installation, installed
from benchmarks.services import Postgres, Redis, wait_until

PAUSE_S = 0.2
WORKERS = 8
PROGRAM = f"""
import hashlib, json, sys, time
from PIL import Image
for line in sys.stdin:
    request = json.loads(line)
    with open("begun", "a") as log:
        print(time.time(), file=log)
    time.sleep({PAUSE_S})
    noise = hashlib.shake_128(f"{{request['prompt']}} {{request['seed']}}".encode()).digest(64 * 64 * 3)
    Image.frombytes("RGB", (64, 64), noise).save(request["out"])
    print(json.dumps({{"out": request["out"]}}), flush=True)
"""


def apply_study(diptych: Installation, images: int) -> None:
    folder = diptych.folder
    (folder / "draw.py").write_text(PROGRAM)
    (folder / "prompts.txt").write_text("".join(f"prompt {number}\n" for number in range(images // 2)))
    method = {"kind": "command", "command": [sys.executable, "draw.py"]}
    study = {"slug": "sleepy", "prompts": "prompts.txt", "methods": {"one": method, "two": method | {"seed": 1}}}
    (folder / "study.toml").write_text(tomlkit.dumps(study))
    diptych.run("apply", folder / "study.toml")


def generate(folder: Path, workers: int, images: int, **variables: str) -> dict[str, Any]:
    with installed(folder, **variables) as diptych:
        apply_study(diptych, images)
        if variables:
            for _ in range(workers):
                diptych.start("worker", "--queues", "draw")
            wait_until(lambda: len(diptych.json("status", "sleepy")["workers"]) == workers, "the workers", 300)
        began = time.time()
        diptych.run("generate", "sleepy", *([] if variables else ["--workers", workers]))
        seconds = time.time() - began
        ready = sum(method["ready"] for method in diptych.json("status", "sleepy")["methods"].values())
    begun = sorted(map(float, (folder / "begun").read_text().split()))
    return {
        "images": images,
        "seconds": round(seconds, 2),
        "start_up_seconds": round(begun[0] - began, 2),
        "each_drawn_once": ready == len(begun) == images,
    }


def compare(one: dict[str, Any], many: dict[str, Any]) -> dict[str, Any]:
    each = (one["seconds"] - one["start_up_seconds"]) / one["images"]
    alone = one["start_up_seconds"] + each * many["images"]
    return {"one": one, "eight": many, "ratio": round(alone / many["seconds"], 2)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--images", type=int, default=2400, help="for eight workers")
    parser.add_argument("--alone", type=int, default=100, help="how many images one worker is timed on")
    options = parser.parse_args()
    runs = [(1, options.alone // 2 * 2), (WORKERS, options.images // 2 * 2)]
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres, Redis() as redis:
        embedded = [generate(Path(scratch, f"embedded-{n}"), n, images) for n, images in runs]
        on_redis = [
            generate(
                Path(scratch, f"redis-{n}"),
                n,
                images,
                DATABASE_URL=postgres.new_database(),
                CELERY_BROKER_URL=redis.url,
            )
            for n, images in runs
        ]
    result: dict[str, Any] = {"embedded": compare(*embedded), "redis": compare(*on_redis)}
    result["correct"] = all(run["each_drawn_once"] for run in (*embedded, *on_redis))
    result["ratio"] = min(result["embedded"]["ratio"], result["redis"]["ratio"])
    summary = "Eight workers are {embedded[ratio]}× as fast as one when embedded, and {redis[ratio]}× on Redis."
    print(json.dumps(result) if options.json else summary.format(**result))
    return 0 if result["correct"] else 1


if __name__ == "__main__":
    sys.exit(main())
