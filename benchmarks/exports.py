"""Time and peak memory of exports and backups, each as a whole command on a large simulated study.

python -m benchmarks.exports [--database postgres]
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchmarks import stage
from benchmarks.installation import Installation

# A child's peak memory starts at its parent's, so a fresh, small process launches the command that is measured.
MEASURED = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], capture_output=True, check=True)
seconds, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
print(json.dumps({"seconds": round(seconds, 1), "cpu_seconds": round(sum(used[:2]), 1), "peak_mb": round(peak)}))
"""


def measure(installation: Installation, *arguments: Any) -> dict[str, float]:
    command = [sys.executable, "-c", MEASURED, *installation.command, *map(str, arguments)]
    return json.loads(subprocess.check_output(command, env=installation.env, cwd=installation.folder))


def seed(installation: Installation, **sizes: int) -> None:
    options = [f"--{name.replace('_', '-')}={number}" for name, number in sizes.items()]
    subprocess.run([sys.executable, "-m", "benchmarks.seed", *options], env=installation.env, check=True)


def report(what: str, figures: dict[str, float], written: Path) -> None:
    size = sum(file.stat().st_size for file in [written, *written.rglob("*")] if file.is_file())
    print(json.dumps({"what": what, **figures, "written_mb": round(size / 1e6)}), flush=True)


def export(installation: Installation, format: str, what: str) -> None:
    out = installation.folder / "out" / format
    report(f"{format}, {what}", measure(installation, "export", "large", "--format", format, "--out", out), out)
    shutil.rmtree(out.parent)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure exports and backups of large simulated studies.")
    parser.add_argument("--database", choices=stage.DATABASES, default="sqlite")
    database = parser.parse_args().database
    with stage.fresh_installation(database) as installation:
        seed(installation, prompts=10_000, methods=10, votes=1_000_000)
        for format in ("csv", "jsonl", "arena"):
            export(installation, format, "1,000,000 votes")
    with stage.fresh_installation(database) as installation, stage.fresh_installation(database) as other:
        what = "100,000 votes on 4,000 images of 512 px"
        seed(installation, prompts=1000, methods=4, votes=100_000, image_side=512)
        for format in ("hf", "dpo", "images"):
            export(installation, format, what)
        archive = installation.folder / "backup.zip"
        report(f"backup, {what}", measure(installation, "backup", archive), archive)
        report(f"restore, {what}", measure(other, "restore", archive), other.home)


if __name__ == "__main__":
    main()
