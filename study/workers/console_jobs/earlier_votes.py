"""Adding an uploaded file of votes to a study."""

from study.actions.imported_votes import import_votes
from study.workers.console_jobs.running import Result, RunningRequest, handles_request


@handles_request
def store(run: RunningRequest) -> Result:
    imported = import_votes(run.study, run.upload("file"), **run.arguments["options"])
    return {"message": imported.message, "study": run.study.slug}
