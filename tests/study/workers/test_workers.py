"""Real Celery workers, on the embedded broker and on Redis."""

import json
import os
import signal

import psutil
from celery import Celery

from benchmarks.installation import installed
from benchmarks.services import kill_tree, wait_until
from tests.support import image_api, programs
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


def programmed(folder, pause, prompts):
    method = {"kind": "command", "command": programs.install(folder, pause)}
    return write_drawn_study(folder, {"first": method, "second": method | {"seed": 9}}, prompts=prompts)


def test_generate_starts_a_worker_for_each_gpu_and_refuses_one_that_torch_cannot_use(diptych, tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: A (UUID: GPU-aa)'; echo 'GPU 1: A (UUID: GPU-bb)'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    diptych.env["PATH"] = f"{tmp_path}{os.pathsep}{diptych.env['PATH']}"
    diptych.env.pop("CUDA_VISIBLE_DEVICES", None)
    diptych.run("apply", programmed(tmp_path, 0.3, 8))
    diptych.run("generate", "drawn")
    asked = [json.loads(line) for line in (tmp_path / "asked.log").read_text().splitlines()]
    assert (len(asked), {one["gpu"] for one in asked}) == (16, {"GPU-aa", "GPU-bb"})
    assert not any(psutil.pid_exists(one["pid"]) and psutil.Process(one["pid"]).status() != "zombie" for one in asked)

    diptych.run("apply", write_drawn_study(tmp_path / "more", METHODS, slug="more"))
    done = diptych.attempt("generate", "more", "--workers", 1)
    assert (done.returncode, "CUDA_VISIBLE_DEVICES=-1" in done.stdout) == (1, True)


def test_queues_are_chosen_and_celerys_own_tools_see_the_tasks(diptych, tmp_path, redis):
    diptych.env["CELERY_BROKER_URL"] = redis.url
    diptych.run("apply", programmed(tmp_path, 0, 2))
    monitor, events = Celery(broker=redis.url, set_as_current=False), []
    diptych.start("worker", "--queues", "light")
    (served,) = wait_until(monitor.control.inspect(timeout=0.3).active_queues, "the worker").values()
    assert [queue["name"] for queue in served] == ["light"]
    generate = diptych.start("generate", "drawn")
    wait_until(lambda: "diptych worker --queues draw" in diptych.log.read_text(), "the hint")

    def note(event):
        events.append(event)
        receiver.should_stop = "'kind': 'draw'" in event.get("result", "")

    with monitor.connection() as connection:
        receiver = monitor.events.Receiver(connection, handlers={"task-received": note, "task-succeeded": note})
        diptych.start("worker", "--queues", "draw")
        receiver.capture(timeout=90, wakeup=False)
    assert (events[0]["name"], events[0]["args"]) == ("diptych.draw", "['drawn']")
    assert generate.wait(60) == 0


def test_ctrl_c_waits_for_the_images_that_are_being_paid_for(diptych, tmp_path):
    diptych.env["DIPTYCH_IMAGE_API_KEY"] = image_api.KEY
    with image_api.serving() as service:
        service.pause, method = 1, {"kind": "endpoint", "endpoint": service.url, "model": "painter"}
        diptych.run("apply", write_drawn_study(tmp_path, {"one": method, "two": method | {"seed": 9}}))
        generate = diptych.start("generate", "drawn")
        wait_until(lambda: service.billed, "the first request")
        generate.send_signal(signal.SIGINT)
        assert (generate.wait(30), len(service.billed) < 8) == (130, True)
        service.pause = 0
        diptych.run("generate", "drawn")
        assert len(service.billed) == 8
