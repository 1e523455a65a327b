"""The process beside the web server: it runs light jobs and does what must happen without anyone asking."""

import threading
import time

from study.actions import accounts, job_requests, jobs, states, throttle
from study.config.job_kinds import COUNT_RESULTS
from study.errors import UserError
from study.models import Study
from study.workers.runner import Runner, surviving, worker_name
from study.workers.supervisor import Supervisor

POLL_S = 0.5
# The lane of each runner, and how often it looks for work. Two take any job, so that one long export keeps nobody from
# importing. The third only counts results, because a page is waiting for those.
RUNNERS = (("", POLL_S), ("", POLL_S), (COUNT_RESULTS, 0.05))
ROUND_S = 5
IDLE_SHARE = 0.95  # Watching studies takes at most a twentieth of one core, however many votes there are.


def run() -> None:
    for number, (lane, poll_s) in enumerate(RUNNERS):
        runner = Runner(light=True, lane=lane, suffix=f"/{number}")
        threading.Thread(target=runner.keep_alive, daemon=True).start()
        threading.Thread(target=_run_light_jobs, args=[runner, poll_s], daemon=True).start()
    threading.Thread(target=_watch_studies, daemon=True).start()
    with Supervisor() as supervisor:
        while True:
            with surviving("Looking after the worker"):
                try:
                    supervisor.tend()
                except UserError as error:
                    jobs.fail_queued(str(error))
            time.sleep(POLL_S)


def retire(pid: int) -> None:
    """Strike off the runners of a process that was stopped, so that nothing waits for their leases to end."""
    with surviving("Signing off"):
        for number in range(len(RUNNERS)):
            jobs.retire(f"{worker_name(pid)}/{number}")


def stop_if_due(study: Study) -> None:
    """Close a running study if its time has come, and stop dealing what adaptive dealing has decided."""
    states.close_if_due(study)
    if study.rules.voting.adaptive and study.state == Study.State.OPEN:
        # These bring NumPy and polars, which the process does without until it first counts results.
        from analysis import decided
        from study.queries.results import summary

        states.stop_decided(study, decided(summary(study)))


def _run_light_jobs(runner: Runner, poll_s: float) -> None:
    while True:
        with surviving("A light job"):
            # Claiming takes SQLite's write lock, which an idle server should leave to the votes.
            while not (jobs.any_light_queued(runner.lane) and jobs.ready(True, runner.lane).exists()):
                time.sleep(poll_s)
            if runner.run_batch():
                continue
        time.sleep(poll_s)


def _watch_studies() -> None:
    while True:
        started = time.monotonic()
        with surviving("Looking at open studies"):
            throttle.forget_lapsed()
            accounts.forget_lapsed()
            for study in Study.objects.filter(state__in=[Study.State.OPEN, Study.State.PAUSED]):
                stop_if_due(study)
        with surviving("Removing old uploads and downloads"):
            job_requests.sweep()
        time.sleep(max(ROUND_S, (time.monotonic() - started) * IDLE_SHARE / (1 - IDLE_SHARE)))
