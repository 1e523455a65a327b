"""`diptych doctor` names each fault and its fix, and crashes on none."""

import json
import os

import psycopg
import pytest
from django.core.files.storage import default_storage
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from benchmarks.installation import Installation
from benchmarks.services import free_port
from study.actions import jobs
from study.models import Image
from study.server.doctor import CHECKS, WORKER_CHECKS, examine
from study.workers.runner import worker_name

NO_GPU = """
class cuda:
    is_available = staticmethod(lambda: False)
class version:
    cuda = None
__version__ = "2.13.0+cpu"
def ones(size, device):
    raise AssertionError("Torch not compiled with CUDA enabled")
"""


@pytest.fixture
def doctor(tmp_path):
    """Runs the command beside a stand-in for torch, which by default crashes as a broken driver can."""

    def run(torch="import os; os._exit(139)", **variables):
        (tmp_path / "torch.py").write_text(torch)
        path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
        done = Installation(tmp_path, PYTHONPATH=path, **variables).attempt("doctor", "--json")
        report = json.loads(done.stdout)
        assert "Traceback" not in done.stderr
        assert done.returncode == (0 if report["ok"] else 1)
        assert all(finding["fix"] for finding in report["findings"] if finding["status"] != "ok")
        problems = {}
        for finding in report["findings"]:
            if finding["status"] != "ok":
                problems[finding["check"]] = problems.get(finding["check"], "") + " ".join(finding.values())
        return problems

    return run


def findings(check):
    return [finding for name, finding in examine({check: (CHECKS | WORKER_CHECKS)[check]}) if name == check]


def test_a_fresh_installation_is_healthy(diptych):
    lines = diptych.run("doctor").splitlines()
    assert {line.split()[1] for line in lines if not line.startswith(" ")} == {"settings", *CHECKS}


def test_everything_broken_at_once_is_told_one_by_one_without_passwords(doctor, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "media").write_text("a file where the folder should be")
    problems = doctor(
        DATABASE_URL=f"postgres://me:hunter2@127.0.0.1:{free_port()}/votes",
        CELERY_BROKER_URL=f"redis://:hunter2@127.0.0.1:{free_port()}/0",
        DIPTYCH_URL="http://study.example.org",
    )
    fixes = {"database": "DATABASE_URL", "broker": "Redis", "storage": "write", "gpu": "driver", "public": "https://"}
    for check, fix in fixes.items():
        assert "failure" in problems[check] and fix in problems[check]
    assert "hunter2" not in str(problems)


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        ("DATABASE_URL", "postgres://me:hunter2/x@127.0.0.1/votes", "percent-encoded"),
        ("DATABASE_URL", "sqlite://", "DATABASE_URL"),
        ("DIPTYCH_PROXIES", "yes", "DIPTYCH_PROXIES"),
        ("DIPTYCH_SECRET_KEY_FILE", "no-such-file", "no-such-file"),
        ("DIPTYCH_HOME", "torch.py/home", "torch.py"),
    ],
)
def test_settings_that_cannot_load_are_a_finding(doctor, name, value, named):
    problems = doctor(**{name: value})
    assert list(problems) == ["settings"]
    assert named in problems["settings"] and "hunter2" not in problems["settings"]


def test_a_damaged_file_a_mistyped_broker_and_unsafe_public_settings(doctor, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "diptych.sqlite3").write_bytes(b"not a database" * 100)
    unsafe = {"DIPTYCH_DEBUG": "1", "DIPTYCH_SECRET_KEY": "short", "DIPTYCH_PROXIES": "0"}
    problems = doctor(CELERY_BROKER_URL="rediz://127.0.0.1", DIPTYCH_URL="https://study.example.org", **unsafe)
    assert "restore" in problems["database"]
    assert "redis://" in problems["broker"]
    assert all(name in problems["public"] for name in unsafe)


def test_a_database_that_could_lose_votes_and_a_gpu_that_torch_cannot_use(doctor, postgres, redis, tmp_path):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as server:
        server.execute(f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'GPU 0: A100 (UUID: GPU-aa)'")
    (tmp_path / "nvidia-smi").chmod(0o755)
    problems = doctor(
        NO_GPU, DATABASE_URL=url, CELERY_BROKER_URL=redis.url, PATH=str(tmp_path), CUDA_VISIBLE_DEVICES="0"
    )
    assert "synchronous_commit" in problems["database"]
    assert "built without CUDA" in problems["gpu"]
    assert "diptych worker" in problems["workers"]
    assert "broker" not in problems


def test_jobs_that_wait_for_nobody_are_a_failure_until_a_worker_reports(db):
    jobs.enqueue("draw")
    assert [finding.status for finding in findings("workers") + findings("worker")] == ["failure", "failure"]
    jobs.heartbeat("elsewhere:1", False, "cuda")
    assert [finding.status for finding in findings("workers") + findings("worker")] == ["ok", "failure"]
    jobs.heartbeat(worker_name(1), False, "cpu")
    assert findings("worker")[0].status == "ok"


def test_a_machine_that_cannot_see_the_images_is_told_so(make_study):
    make_study(opened=False)
    assert "failure" not in [finding.status for finding in findings("storage")]
    default_storage.delete(Image.objects.last().path)
    assert "shared disk" in findings("storage")[-1].fix


def test_a_database_from_a_newer_release_is_a_failure(db):
    MigrationRecorder(connection).record_applied("study", "9999_later")
    [finding] = findings("database")
    assert finding.status == "failure" and "newer release" in finding.message
