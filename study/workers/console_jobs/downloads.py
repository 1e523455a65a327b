"""Making the files that researchers download."""

import shutil
from pathlib import Path

from django.utils.text import slugify

from study.publish import exports
from study.publish.exports.payments import export_payments
from study.publish.exports.prompts import export_pool
from study.queries import freshness
from study.workers.console_jobs.running import Result, RunningRequest, handles_request


@handles_request
def of_study(run: RunningRequest) -> Result:
    """`what` is "report", "payments" or an export format."""
    study, what, notes = run.study, run.arguments["what"], []
    made_from, stem = freshness.download_hash(study), run.scratch / f"{study}-{what}"
    if what == "report":
        from study.publish.report.page import write_report  # Matplotlib takes half a second and 40 MB.

        write_report(study, stem)
        path = Path(shutil.make_archive(str(stem), "zip", run.scratch, stem.name))
    elif what == "payments":
        path = stem.with_suffix(".csv")
        path.write_text(export_payments(study), "utf-8")
    else:
        path = stem.with_suffix(exports.FORMATS[what].suffix)
        notes = exports.export(study, what, path, run.progress, run.arguments.get("criterion")).notes
    return run.offer(path) | {"notes": notes, "download_hash": made_from}


@handles_request
def of_pool(run: RunningRequest) -> Result:
    (pool,) = run.pools
    path = run.scratch / f"{slugify(pool.name) or 'prompts'}.{run.arguments['what']}"
    export_pool(pool, path)
    return run.offer(path)
