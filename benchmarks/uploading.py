"""The client sending 10,000 PNG files to a served site over loopback, against `apply` on the same folders.

Both start from nothing and end with a draft that holds the same files. `times_apply` should be 1.5 at most, and
`client_peak_mb` under 300.
"""

import os
import sys
from copy import copy

import psutil
from loky import cpu_count

from benchmarks import stage
from benchmarks.installation import Installation
from benchmarks.measuring import measure
from benchmarks.opening import METHODS, write_study

CLIENT = """
import sys
from pathlib import Path
import diptych

url, folder, *methods = sys.argv[1:]
study = diptych.connect(url).create_study("s", Path(folder, "prompts.txt").read_text().splitlines())
for method in methods:
    study.add_images(method, {path.stem: path for path in Path(folder, method).iterdir()})
"""
OUTPUTS = """
SELECT m.name, p.text, i.sha256 FROM study_output o JOIN study_method m ON m.id = o.method_id
JOIN study_prompt p ON p.id = o.prompt_id JOIN study_image i ON i.id = o.image_id
"""


def add_token(site: Installation) -> None:
    """For the site's own environment, as DIPTYCH_TOKEN."""
    site.python("from django.contrib.auth.models import User; User.objects.create_superuser('program')")
    site.env["DIPTYCH_TOKEN"] = site.run("tokens", "create", "program", "benchmark").strip()


def measure_program(site: Installation, code: str, *arguments: object) -> dict[str, float]:
    program = copy(site)
    program.command = [sys.executable, "-P", "-c", code]
    os.sync()  # Or this would wait for the disk to take what came before it.
    return measure(program, *arguments)


def cpu_seconds(server: int) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in psutil.Process(server).children(recursive=True))


def main() -> int:
    parser = stage.command_line(__doc__)
    parser.add_argument("--database", choices=stage.DATABASES, default="sqlite")
    arguments = parser.parse_args()
    prompts = 300 if arguments.quick else 5000
    with stage.fresh_installation(arguments.database) as here, stage.fresh_installation(arguments.database) as site:
        folder = here.folder
        paths = write_study(folder, prompts)
        here.run("status")  # The database is made once for an installation, not for each study.
        add_token(site)

        os.sync()
        applying = measure(here, "apply", folder)
        server = site.serve()
        before = cpu_seconds(server.pid)
        uploading = measure_program(site, CLIENT, site.url, folder, *METHODS)
        site_cpu = round(cpu_seconds(server.pid) - before, 2)
        again = measure_program(site, CLIENT, site.url, folder, *METHODS)
        outputs = sorted(stage.query(site, OUTPUTS))
        is_right = len(outputs) == len(paths) and outputs == sorted(stage.query(here, OUTPUTS))
    result = {
        "files": len(paths),
        "cores": cpu_count(),
        "seconds": uploading["seconds"],
        "client_cpu_seconds": uploading["cpu_seconds"],
        "site_cpu_seconds": site_cpu,
        "client_peak_mb": uploading["peak_mb"],
        "seconds_again": again["seconds"],
        "apply_seconds": applying["seconds"],
        "apply_cpu_seconds": applying["cpu_seconds"],
        "times_apply": round(uploading["seconds"] / applying["seconds"], 2),
        "ratio": round(applying["seconds"] / uploading["seconds"], 2),
    }
    return stage.conclude(result, arguments.json, is_right)


if __name__ == "__main__":
    sys.exit(main())
