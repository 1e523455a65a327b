"""A short fault run, and proof that its checks can fail."""

import sys
import time

import pytest

from benchmarks import faults, stage
from benchmarks.services import NotInstalled, wait_until
from study.actions import jobs
from study.workers.runner import Runner
from tests.conftest import lacking

# The real worker, whose batches last until the file `hold` is gone and need no model.
WORKER = """
import django, pathlib, time
django.setup()
from study.workers import celery, runner

def run_batch(self, study, queue):
    self._busy = True
    print("a batch", flush=True)
    time.sleep(0.1)
    while pathlib.Path("hold").exists():
        pathlib.Path("held").touch()
        time.sleep(0.05)
    self._busy = False
    return []

runner.Runner.run_batch = run_batch
celery.jobs.enqueue("draw")
celery.run_worker(celery.runners_for(["draw"]))
"""


def test_kills_and_a_full_disk_lose_nothing_and_work_resumes_unaided(pytestconfig):
    if pytestconfig.postgres:
        pytest.skip("It brings its own PostgreSQL, so the run on SQLite covers it")
    try:
        result = faults.measure(faults.QUICK)
    except NotInstalled as error:
        lacking(str(error))
    assert {key: result[key] for key in faults.MUST_BE_ZERO} == dict.fromkeys(faults.MUST_BE_ZERO, 0)
    assert result["kills"] == 3
    assert result["retries"] > 0
    assert result["images_drawn"] == 2 * faults.QUICK.prompts


def test_a_worker_listens_again_after_batches_that_end_while_redis_is_away(diptych, redis):
    def batches():
        return diptych.log.read_text().count("a batch")

    diptych.run("migrate")
    diptych.command = [sys.executable, "-c"]
    diptych.env |= {"CELERY_BROKER_URL": redis.url, "DJANGO_SETTINGS_MODULE": "study.settings"}
    diptych.start(WORKER)
    hold, held = diptych.folder / "hold", diptych.folder / "held"
    for _ in range(3):
        hold.touch()
        wait_until(held.exists, "a batch", 60)
        redis.kill()
        hold.unlink()
        time.sleep(0.5)
        held.unlink()
        redis.start()
    before = batches()
    assert wait_until(lambda: batches() > before + 2, "more batches", 60)


def test_a_job_that_keeps_killing_its_container_is_given_up(db):
    job = jobs.enqueue("draw")
    for _ in range(jobs.MAX_ATTEMPTS):
        assert jobs.claim(Runner(light=False).name, light=False) == [job]
    Runner(light=False)
    job.refresh_from_db()
    assert job.state == "failed"


def test_the_inspection_notices_half_written_and_missing_images(diptych):
    stage.open_study(diptych, prompts=2, methods=2, votes_each=2)
    first, second, *_ = diptych.home.glob("media/originals/*/*")
    first.write_bytes(first.read_bytes()[:-20])
    second.unlink()
    assert faults.inspect_images(diptych, 0) == {"images_drawn": 0, "broken_images": 1, "missing_images": 2}
