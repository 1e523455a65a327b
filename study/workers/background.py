"""The process beside the web server: it runs chores and does what must happen without anyone asking."""

import threading
import time

from study.actions import accounts, cached_results, job_requests, jobs, states, throttle
from study.errors import UserError
from study.models import Study
from study.workers.runner import Runner, surviving, worker_name
from study.workers.supervisor import Supervisor

POLL_S = 0.5
ASKED_POLL_S = 0.05  # A page is waiting for the answer.
CHORES_AT_ONCE = 2  # So that one long export keeps nobody from importing.
ROUND_S = 5
IDLE_SHARE = 0.95  # Looking at results takes at most a twentieth of one core, however many votes there are.


def run() -> None:
    for number in range(CHORES_AT_ONCE):
        runner = Runner(chores=True, suffix=f"/{number}")
        threading.Thread(target=runner.keep_alive, daemon=True).start()
        threading.Thread(target=_do_chores, args=[runner], daemon=True).start()
    threading.Thread(target=_watch_studies, daemon=True).start()
    threading.Thread(target=_answer_pages, daemon=True).start()
    with Supervisor() as supervisor:
        while True:
            with surviving("Upkeep"):
                try:
                    supervisor.tend()
                except UserError as error:
                    jobs.fail_queued(str(error))
            time.sleep(POLL_S)


def retire(pid: int) -> None:
    """Strike off the runners of a process that was stopped, so that nothing waits for their leases to end."""
    with surviving("Signing off"):
        for number in range(CHORES_AT_ONCE):
            jobs.retire(f"{worker_name(pid)}/{number}")


def look_at(study: Study) -> None:
    """Close a running study if its time has come, and stop dealing what adaptive dealing has decided."""
    states.close_if_due(study)
    if study.rules.voting.adaptive and study.state == Study.State.OPEN:
        from analysis import decided
        from study.queries.results import summary

        states.retire_comparisons(study, decided(summary(study)))


def take_snapshot() -> bool:
    """Work out the results that the console has asked for next, and say whether it had asked."""
    if wanted := cached_results.wanted().values_list("study", "asked").first():
        from study.queries import dashboard

        dashboard.answer(*wanted)
    return bool(wanted)


def _do_chores(runner: Runner) -> None:
    while True:
        with surviving("A chore"):
            # Claiming takes SQLite's write lock, which an idle server should leave to the votes.
            if jobs.ready(chores=True).exists() and runner.run_batch():
                continue
        time.sleep(POLL_S)


def _answer_pages() -> None:
    while True:
        with surviving("Working out results"):
            while True:
                if not take_snapshot():
                    time.sleep(ASKED_POLL_S)
        time.sleep(POLL_S)


def _watch_studies() -> None:
    while True:
        started = time.monotonic()
        with surviving("Looking at open studies"):
            throttle.forget_lapsed()
            accounts.forget_lapsed()
            for study in Study.objects.filter(state__in=[Study.State.OPEN, Study.State.PAUSED]):
                look_at(study)
        with surviving("Removing old uploads and downloads"):
            job_requests.sweep()
        time.sleep(max(ROUND_S, (time.monotonic() - started) * IDLE_SHARE / (1 - IDLE_SHARE)))
