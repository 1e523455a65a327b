"""The workers, and the device that one on this machine would use."""

import json
import socket
import subprocess
import sys
from collections.abc import Iterator

from django.conf import settings

from generation import gpus
from study.config.job_kinds import MODEL_QUEUES
from study.models import Job, Worker
from study.queries.job_status import on_queues
from study.server.doctor import Finding
from study.server.doctor.services import has_tables
from study.workers.runner import can_run_models
from study.workers.supervisor import NEEDS_EXTRA

# It runs in a child, since a broken driver can crash or hang the process that imports torch.
PROBE = """
import json, torch
from generation import contract, devices
try:
    device = devices.best_device()
    torch.ones(2, device=device).sum().item()
    print(json.dumps({"device": devices.device_name(device)}))
except contract.ModelUnavailable as error:
    print(json.dumps({"refusal": str(error)}))
"""
PROBE_TIMEOUT_S = 120
REINSTALL = "Update the GPU's driver, or install the PyTorch build that matches it."


def workers() -> Iterator[Finding]:
    if not has_tables():
        yield Finding("warning" if settings.BROKER_URL else "ok", "None is on record.", _how_to_start())
        return
    alive = list(Worker.objects.alive().filter(light=False))
    jobs = Job.objects.filter(state__in=Job.UNFINISHED, light=False)
    if alive:
        yield Finding("ok", f"Running: {', '.join(f'{worker.name} ({worker.device})' for worker in alive)}.")
        for queue in MODEL_QUEUES:
            if all(queue not in worker.queues for worker in alive) and jobs.filter(on_queues([queue])).exists():
                fix = f"Run `diptych worker --queues {queue}`."
                yield Finding("failure", f"Jobs wait on the queue “{queue}”, which no worker serves.", fix)
    elif jobs.exists():
        fix = _how_to_start() or "Run `diptych generate SLUG` again, or `diptych serve`."
        yield Finding("failure", f"No worker is running. Jobs waiting: {jobs.count():,}.", fix)
    else:
        fix = _how_to_start()
        yield Finding("warning" if settings.BROKER_URL else "ok", "None is running, and no job is waiting.", fix)
    delayed = jobs.filter(state=Job.State.QUEUED).exclude(error="").first()
    if delayed:
        yield Finding("warning", f"Jobs are held up. {delayed.error}", "Run `diptych doctor` where the worker runs.")


def _how_to_start() -> str:
    return "To generate or score, run `diptych worker` with these same settings." if settings.BROKER_URL else ""


def this_worker() -> Iterator[Finding]:
    if Worker.objects.alive().filter(light=False, name__startswith=f"{socket.gethostname()[:80]}:").exists():
        yield Finding("ok", "A worker on this machine is reporting to the database.")
    else:
        yield Finding("failure", "No worker on this machine is reporting to the database.", "Run `diptych worker`.")


def gpu() -> Iterator[Finding]:
    if not can_run_models():
        yield Finding("ok", "PyTorch is not installed, which suits hosting and analysis.", NEEDS_EXTRA)
        return
    try:
        probe = subprocess.run(
            [sys.executable, "-P", "-c", PROBE], capture_output=True, text=True, timeout=PROBE_TIMEOUT_S
        )
    except subprocess.TimeoutExpired:
        yield Finding("failure", f"PyTorch did not start within {PROBE_TIMEOUT_S} s.", REINSTALL)
        return
    if probe.returncode:
        cause = (probe.stderr.strip().splitlines() or [f"it ended with status {probe.returncode}"])[-1]
        yield Finding("failure", f"PyTorch does not work: {cause.rstrip('.')}.", REINSTALL)
        return
    found, count = json.loads(probe.stdout.splitlines()[-1]), len(gpus.visible())
    if "refusal" in found:
        fault, _, fix = found["refusal"].partition(" Install ")
        yield Finding("failure", fault, f"Install {fix}")
    elif found["device"] != "cpu":
        others = f" `generate` uses all {count} GPUs." if count > 1 else ""
        yield Finding("ok", f"Models run on {found['device'].replace('mps', 'the Apple GPU')}.{others}")
    else:
        fix = "For models of Stable Diffusion's size, run `diptych worker` on a machine with a GPU."
        yield Finding("warning", "There is no GPU, so models run on the CPU.", fix)
