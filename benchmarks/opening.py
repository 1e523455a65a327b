"""`apply` and `open` on 10,000 PNG files, against Pillow decoding each once and writing its JPEG on every core."""

import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import tomlkit
from loky import cpu_count
from PIL import Image

from benchmarks import stage

SIDE = 512
METHODS = ("ours", "baseline")


def draw(path: Path) -> None:
    """Smooth colours with fine grain, which take about 450 kB as a PNG, as a diffusion model's images do."""
    random = np.random.default_rng([METHODS.index(path.parent.name), int(path.stem)])
    smooth = Image.fromarray(random.integers(8, 248, (32, 32, 3), dtype=np.uint8)).resize((SIDE, SIDE), Image.BILINEAR)
    Image.fromarray(np.asarray(smooth) + random.integers(0, 5, (SIDE, SIDE, 3), dtype=np.uint8)).save(
        path, compress_level=1
    )


def floor(path: Path) -> None:
    with Image.open(path) as image:
        image.save(path.parents[1] / "floor" / f"{path.parent.name}-{path.stem}.jpg", quality=95, subsampling=0)


def on_every_core(work: Callable[[Path], None], paths: list[Path]) -> None:
    with ProcessPoolExecutor(cpu_count()) as pool:
        list(pool.map(work, paths, chunksize=16))


def write_study(folder: Path, prompts: int) -> list[Path]:
    """The study “s”, with a folder of images for each method. Returns the images."""
    for name in METHODS:
        (folder / name).mkdir()
    paths = [folder / method / f"{number}.png" for method in METHODS for number in range(1, prompts + 1)]
    on_every_core(draw, paths)
    (folder / "prompts.txt").write_text("\n".join(map(stage.prompt_text, range(prompts))))
    methods = {name: {"kind": "import", "folder": name} for name in METHODS}
    (folder / "study.toml").write_text(tomlkit.dumps({"slug": "s", "prompts": "prompts.txt", "methods": methods}))
    return paths


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of the CPU in the processes that `work` starts."""
    os.sync()  # Or this would wait for the disk to take what came before it.
    start, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    work()
    return round(time.perf_counter() - start, 2), round(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu, 2)


def main() -> int:
    parser = stage.command_line(__doc__)
    parser.add_argument("--database", choices=stage.DATABASES, default="sqlite")
    parser.add_argument("--prompts", type=int, help="Each has two files. By default 5,000, or 600 with --quick.")
    arguments = parser.parse_args()
    prompts = arguments.prompts or (600 if arguments.quick else 5000)
    with stage.fresh_installation(arguments.database) as installation:
        folder = installation.folder
        paths = write_study(folder, prompts)
        (folder / "floor").mkdir()
        installation.run("status")  # The database is made once for an installation, not for each study.

        floor_seconds, floor_cpu = timed(lambda: on_every_core(floor, paths))
        seconds, cpu = timed(lambda: (installation.run("apply", folder), installation.run("open", "s")))
        # Each rater's copy must be the very file that Pillow wrote.
        ours, theirs = installation.home.rglob("renditions/*/*.jpg"), (folder / "floor").iterdir()
        is_right = sorted(hash(path.read_bytes()) for path in ours) == sorted(
            hash(path.read_bytes()) for path in theirs
        )
        is_right &= stage.query(installation, "SELECT deck_size FROM study_study") == [(prompts,)]
    result = {
        "files": len(paths),
        "cores": cpu_count(),
        "seconds": seconds,
        "cpu_seconds": cpu,
        "floor_seconds": floor_seconds,
        "floor_cpu_seconds": floor_cpu,
        "times_the_floor": round(seconds / floor_seconds, 2),
        "ratio": round(floor_seconds / seconds, 2),
    }
    return stage.conclude(result, arguments.json, is_right)


if __name__ == "__main__":
    sys.exit(main())
