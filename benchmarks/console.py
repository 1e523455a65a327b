"""Times every console page on a large simulated study, through a real server.

python -m benchmarks.console [--prompts 10000 --methods 10 --votes 1000000] [--postgres]
"""

import argparse
import json
import re
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import psutil
import requests

from benchmarks.installation import Installation, installed
from benchmarks.services import Postgres, wait_until

if TYPE_CHECKING:
    from study.models import Study

TARGET_MS = 300
REPEATS = 7


def pages(study: "Study") -> dict[str, str]:
    """The path of each page that shows the study or its pool."""
    at, pool = f"/console/studies/{study}/", f"/console/pools/{study.pool_id}/"
    method, prompt, rater = (
        rows.values_list("id", flat=True).last() for rows in (study.methods, study.pool.prompts, study.raters)
    )
    of_study = [
        *("", "settings/", "study.toml", "file/", "copy/", "delete/", "qr.png", "methods/", "methods/upload/"),
        *("methods/new/sample/", "methods/new/select/", "comparisons/", "generation/", "gallery/", "gallery/?page=999"),
        *("gallery/?q=number", "review/", "disagreements/", "results/", "results/?detail=1", "raters/"),
        *("raters/?view=flagged", "raters/?q=r", "downloads/", "sharing/", "log/"),
        *("photos/", "results/earlier/", "answers/"),
    ]
    return (
        {path or "overview": at + path for path in of_study}
        | {"a method": f"{at}methods/{method}/", "a prompt's images": f"{at}gallery/{prompt}/"}
        | {"excluding a rater": f"{at}raters/{rater}/exclude/", "a prompt": f"{pool}prompts/{prompt}/"}
        | {f"pool/{path}": pool + path for path in ("", "?page=999", "?q=number&category=c1", "sample/", "import/")}
        | {f"/console/{path}": f"/console/{path}" for path in ("", "new/", "pools/", "pools/merge/", "account/")}
    )


def prepare(sizes: dict[str, int]) -> None:
    """Runs inside the installation. Seeds the study with a job for each image, as if it were half generated."""
    from benchmarks.seed import seed
    from study.models import Job

    study = seed(**sizes)
    slots = study.pool.prompts.values_list("id", "outputs__method").order_by()
    jobs = [
        Job(study=study, kind="draw", prompt_id=prompt, method_id=method, state="failed" if n % 100 == 0 else "done")
        for n, (prompt, method) in enumerate(slots)
    ]
    Job.objects.bulk_create(jobs, batch_size=5000)
    print(json.dumps(pages(study)))


def log_in(diptych: Installation) -> requests.Session:
    wait_until(lambda: "Console:" in diptych.log.read_text(), "the first account's link")
    link, browser = re.findall(r"Console: +(\S+)", diptych.log.read_text())[0], requests.Session()
    browser.get(link)
    passwords = dict.fromkeys(["password1", "password2"], "only for this benchmark")
    browser.post(link, {"username": "timer", "csrfmiddlewaretoken": browser.cookies["csrftoken"], **passwords})
    return browser


def timed(browser: requests.Session, url: str) -> float:
    started = time.perf_counter()
    response = browser.get(url, allow_redirects=False)
    assert response.status_code == 200, (url, response.status_code)
    return 1000 * (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time every console page on a large simulated study.")
    for name, default in {"prompts": 10_000, "methods": 10, "votes": 1_000_000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--postgres", action="store_true")
    sizes = vars(parser.parse_args())
    with ExitStack() as stack:
        variables = {"DATABASE_URL": stack.enter_context(Postgres()).new_database()} if sizes.pop("postgres") else {}
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        diptych = stack.enter_context(installed(folder, PYTHONPATH=str(Path(__file__).parents[1]), **variables))
        diptych.run("status")
        paths = json.loads(diptych.python(f"from benchmarks.console import prepare; prepare({sizes})"))
        server = diptych.serve("serve", "--workers", "1")
        browser, started = log_in(diptych), time.perf_counter()
        while "data-votes" not in browser.get(diptych.url + paths["results/"]).text:
            time.sleep(0.5)
        print(f"The first results took {time.perf_counter() - started:.1f} s.\n\n{'':32}median  slowest (ms)")
        times = {name: [timed(browser, diptych.url + path) for _ in range(REPEATS)] for name, path in paths.items()}
        for name, taken in sorted(times.items(), key=lambda item: -statistics.median(item[1])):
            remark = "  over the target" if max(taken) > TARGET_MS else ""
            print(f"{name:32}{statistics.median(taken):6.0f} {max(taken):8.0f}{remark}")
        web = [child for child in psutil.Process(server.pid).children() if "background" not in child.cmdline()]
        print(f"\nThe web process holds {max(child.memory_info().rss for child in web) / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
