"""Real Celery workers, on the embedded broker and on Redis."""

import signal

import psutil

from benchmarks.installation import installed
from benchmarks.services import kill_tree, wait_until
from tests.support.drawing import PLAIN, write_drawn_study

METHODS = {"first": PLAIN | {"steps": 12}, "second": PLAIN | {"steps": 12, "seed": 100}}
PROMPTS = 160


def originals(diptych):
    return {path: path.stat().st_mtime_ns for path in diptych.home.glob("media/originals/*/*.png")}


def candidates(diptych):
    paths = diptych.python("print(*[c.image.path for c in Candidate.objects.select_related('image')])").split()
    return {path: (diptych.home / "media" / path).stat().st_mtime_ns for path in paths}


def assert_complete(diptych, made_before):
    status = diptych.json("status", "drawn")
    assert [method["ready"] for method in status["methods"].values()] == [PROMPTS, PROMPTS]
    assert not status["failures"]
    assert made_before.items() <= candidates(diptych).items()


def test_after_ctrl_c_or_a_killed_worker_only_what_is_missing_is_made(diptych, tmp_path):
    (diptych.folder / "analysis.py").write_text("raise SystemExit('The working folder must not be imported from.')")
    diptych.run("apply", write_drawn_study(tmp_path, METHODS, prompts=PROMPTS))
    assert diptych.json("generate", "drawn", "--dry-run")["images"] == 2 * PROMPTS

    generate = diptych.start("generate", "drawn")
    wait_until(lambda: len(originals(diptych)) > 45, "the first images")
    (worker,) = psutil.Process(generate.pid).children()
    generate.send_signal(signal.SIGINT)
    assert generate.wait(30) == 130 and not worker.is_running()
    made = candidates(diptych)
    assert 40 <= len(made) < 2 * PROMPTS

    files = len(originals(diptych))
    generate = diptych.start("generate", "drawn")
    wait_until(lambda: len(originals(diptych)) > files, "more images")
    psutil.Process(generate.pid).children()[0].kill()
    assert generate.wait(120) == 0
    assert_complete(diptych, made)
    assert "Traceback" not in diptych.log.read_text()


def test_workers_on_postgres_and_redis_share_the_jobs_and_cover_for_each_other(tmp_path, postgres, redis):
    with installed(tmp_path / "site", DATABASE_URL=postgres.new_database(), CELERY_BROKER_URL=redis.url) as diptych:
        workers = [diptych.start("worker") for _ in range(3)]
        diptych.run("apply", write_drawn_study(tmp_path, METHODS, prompts=PROMPTS))
        wait_until(lambda: len(diptych.json("status", "drawn")["workers"]) == 3, "the workers")
        generate = diptych.start("generate", "drawn")
        wait_until(lambda: originals(diptych), "the first images")
        kill_tree(workers[0])
        workers[1].terminate()
        assert generate.wait(180) == 0
        assert workers[1].poll() == 0
        assert_complete(diptych, {})
        assert diptych.python("print(Candidate.objects.count())").strip() == str(2 * PROMPTS)
        assert "Traceback" not in diptych.log.read_text()


def test_a_broker_that_cannot_be_reached_is_named(diptych, tmp_path):
    diptych.env["CELERY_BROKER_URL"] = f"redis://127.0.0.1:{diptych.port}/0"
    diptych.run("apply", write_drawn_study(tmp_path, METHODS))
    done = diptych.attempt("generate", "drawn")
    assert done.returncode == 1 and "CELERY_BROKER_URL" in done.stderr and "Traceback" not in done.stderr
