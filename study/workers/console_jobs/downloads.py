"""Making the files that researchers download."""

import shutil
from pathlib import Path

from django.utils.text import slugify

from study.actions import cached_results
from study.publish import exports, report
from study.publish.exports.prompts import records_of, write_prompts
from study.queries import raters
from study.workers.console_jobs.running import Errand, Result, errand


@errand
def of_study(job: Errand) -> Result:
    """`what` is "report", "payments" or an export format."""
    study, what, notes = job.study, job.arguments["what"], []
    basis, stem = cached_results.basis(study), job.scratch / f"{study}-{what}"
    if what == "report":
        report.write_report(study, stem)
        path = Path(shutil.make_archive(str(stem), "zip", job.scratch, stem.name))
    elif what == "payments":
        (path := stem.with_suffix(".csv")).write_text(raters.payments_csv(study), "utf-8")
    else:
        path = stem.with_suffix(exports.FORMATS[what].suffix)
        notes = exports.export(study, what, path, job.progress).notes
    return job.offer(path) | {"notes": notes, "basis": basis}


@errand
def of_pool(job: Errand) -> Result:
    (pool,) = job.pools
    path = job.scratch / f"{slugify(pool.name) or 'prompts'}.{job.arguments['what']}"
    write_prompts(records_of(pool), path)
    return job.offer(path)
