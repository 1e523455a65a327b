"""The server, PostgreSQL and Redis are killed with SIGKILL in turn, while simulated raters vote and workers draw.

The image disk, a tmpfs that only root may mount, is filled to its last byte on the way, and one worker is killed too.
What was killed is started again, as Docker's restart policy would, and nothing else is done to help.
"""

import asyncio
import hashlib
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import tomlkit
from PIL import Image

from benchmarks import stage
from benchmarks.crowd import Crowd
from benchmarks.installation import Installation, installed
from benchmarks.services import NotInstalled, Postgres, Redis, kill_tree, wait_until
from generation.shapes import prompts

UNFINISHED = "state IN ('queued', 'running')"
MUST_BE_ZERO = ("lost", "doubled", "miscounted_pairs", "broken_images", "missing_images", "generate_status")


@dataclass(frozen=True)
class Plan:
    kills: int = 20
    raters: int = 100
    workers: int = 2
    prompts: int = 720
    steps: int = 8


QUICK = Plan(kills=3, raters=20, workers=1, prompts=80, steps=1)


@contextmanager
def small_disk(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder], capture_output=True).returncode:
        raise NotInstalled("Filling a disk needs the right to mount a tmpfs, which root has on Linux")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class Saboteur:
    def __init__(self, plan: Plan, installation: Installation, postgres: Postgres, redis: Redis) -> None:
        self.plan, self.installation, self.services = plan, installation, {"postgres": postgres, "redis": redis}
        self.workers = [installation.start("worker") for _ in range(plan.workers)]
        self.server = installation.serve()
        self.generate = installation.start("generate", "drawn")
        self.crowd = Crowd(installation.port, stage.SLUG, images=True, patient=True, resend_share=0.1)

    def run(self) -> dict[str, Any]:
        self._await(lambda: self._jobs("state = 'running'"), "drawing to begin")
        self._fill_disk()
        self._await(lambda: self._jobs("state = 'running'"), "drawing to go on")
        random, recoveries, while_drawing = Random(0), [], 0
        for number, victim in enumerate(islice(cycle(["redis", "postgres", "server"]), self.plan.kills)):
            while_drawing += bool(self._jobs(UNFINISHED))
            recoveries.append(self._kill_and_restart(victim, down_s=random.uniform(0, 1)))
            time.sleep(random.uniform(0.2, 1.5))
            if number == self.plan.kills // 2 and len(self.workers) > 1:
                kill_tree(self.workers[0])
        while left := self._jobs(UNFINISHED):
            self._await(lambda left=left: self._jobs(UNFINISHED) < left, "drawing to go on")
        self._await(lambda: self.generate.poll() is not None, "`generate` to end", timeout=600)
        return {
            "kills": len(recoveries),
            "kills_while_drawing": while_drawing,
            "slowest_recovery_s": round(max(recoveries), 1),
            "generate_status": self.generate.returncode,
        }

    def _fill_disk(self) -> None:
        ballast = self.installation.home / "media" / "ballast"
        with suppress(OSError), ballast.open("wb", buffering=0) as file:
            while file.write(bytes(2**20)):
                pass
        self._await(lambda: self._jobs("error LIKE 'The disk is full%'"), "a worker to meet the full disk")
        self._await_votes()
        ballast.unlink()

    def _kill_and_restart(self, victim: str, down_s: float) -> float:
        """Returns the seconds from the restart until votes are acknowledged again."""
        if victim == "server":
            kill_tree(self.server)
        else:
            self.services[victim].kill()
        time.sleep(down_s)
        if victim == "redis":  # The hardest case for a worker: its batch ends while the broker is away.
            self._await(lambda: not self._jobs("state = 'running'"), "the batches in hand to end")
        restarted = time.monotonic()
        if victim == "server":
            self.server = self.installation.serve()
        else:
            self.services[victim].start()
        self._await_votes()
        return time.monotonic() - restarted

    def _await_votes(self) -> None:
        wanted = len(self.crowd.acknowledged) + self.plan.raters
        self._await(lambda: len(self.crowd.acknowledged) >= wanted, "votes")

    def _await(self, condition: Callable[[], Any], what: str, timeout: float = 180) -> None:
        wait_until(lambda: self.crowd.ending or condition(), what, timeout)
        if self.crowd.ending:
            raise RuntimeError("The raters stopped.")

    def _jobs(self, condition: str) -> int:
        return stage.query(self.installation, f"SELECT count(*) FROM study_job WHERE {condition}")[0][0]


async def _under_load(saboteur: Saboteur) -> dict[str, Any]:
    crowd, random = saboteur.crowd, Random(0)
    seats = [crowd.keep_voting(seat, lambda: random.uniform(0.1, 1.5)) for seat in range(saboteur.plan.raters)]
    raters = asyncio.gather(*seats)
    raters.add_done_callback(lambda _: setattr(crowd, "ending", True))
    try:
        result = await asyncio.to_thread(saboteur.run)
    finally:
        crowd.ending = True
        await asyncio.wait_for(raters, 60)
    return result | {"raters": len(seats), "acknowledged": len(crowd.acknowledged), "retries": crowd.retries}


def _apply_drawn_study(installation: Installation, plan: Plan) -> None:
    (installation.folder / "shapes.txt").write_text("\n".join(prompt.text for prompt in prompts.sample(plan.prompts)))
    sample = {"kind": "sample", "model": "diptych/shapes", "steps": plan.steps, "guidance": 1}
    study = {"slug": "drawn", "prompts": "shapes.txt", "methods": {"one": sample, "two": sample | {"seed": 1000}}}
    (installation.folder / "drawn.toml").write_text(tomlkit.dumps(study))
    installation.run("apply", "drawn.toml")


def inspect_images(installation: Installation, outputs_wanted: int) -> dict[str, int]:
    """Every file must decode, every original must have the hash that it is named by, and every row its file."""
    files = list((installation.home / "media").glob("*/*/[!.]*"))
    sound = {file.stem for file in files if _is_whole(file)}
    rows = {sha256 for (sha256,) in stage.query(installation, "SELECT sha256 FROM study_image")}
    drawn = "SELECT count(*) FROM study_output o JOIN study_method m ON m.id = o.method_id WHERE m.kind = 'sample'"
    outputs = stage.query(installation, drawn)[0][0]
    return {
        "images_drawn": outputs,
        "broken_images": len(files) - len(sound),
        "missing_images": len(rows - sound) + outputs_wanted - outputs,
    }


def _is_whole(file: Path) -> bool:
    try:
        with Image.open(file) as image:
            image.load()
    except OSError:
        return False
    return file.parts[-3] != "originals" or hashlib.sha256(file.read_bytes()).hexdigest() == file.stem


def measure(plan: Plan) -> dict[str, Any]:
    with (
        TemporaryDirectory(prefix="diptych-faults-") as folder,
        small_disk(Path(folder, "home", "media")),
        Postgres() as postgres,
        Redis() as redis,
        installed(
            Path(folder), DATABASE_URL=postgres.new_database(), CELERY_BROKER_URL=redis.url, OMP_NUM_THREADS="1"
        ) as installation,
    ):
        stage.open_study(installation, prompts=50, methods=3, votes_each=100)
        _apply_drawn_study(installation, plan)
        saboteur = Saboteur(plan, installation, postgres, redis)
        try:
            result = asyncio.run(_under_load(saboteur))
        except Exception as error:
            error.add_note(installation.log.read_text()[-5000:])
            raise
        audit = stage.audit(installation, saboteur.crowd.acknowledged)
        return result | audit | inspect_images(installation, 2 * plan.prompts)


def main() -> int:
    options = stage.command_line(__doc__).parse_args()
    result = measure(QUICK if options.quick else Plan())
    return stage.conclude(result, options.json, not any(result[key] for key in MUST_BE_ZERO))


if __name__ == "__main__":
    sys.exit(main())
