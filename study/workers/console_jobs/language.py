"""The console's requests that need a language model, and so a worker."""

import numpy as np

from generation import recipes
from study.actions import curating
from study.actions.jobs import report_progress
from study.errors import UserError
from study.models import Job, Pool
from study.workers.console_jobs.running import Result, RunningRequest, handles_request
from study.workers.state import WorkerState, as_contract

EMBED_AT_ONCE = 512


def find_duplicates(jobs: list[Job], state: WorkerState) -> None:
    """The command line asks for this too, so it needs no request."""
    from generation.embeddings import embed

    for job in jobs:
        found = Pool.objects.in_bulk(job.arguments["pools"])
        prompts = curating.distinct_prompts([found[pk] for pk in job.arguments["pools"] if pk in found])
        vectors = []
        for start in range(0, len(prompts), EMBED_AT_ONCE):
            state.check_stop()
            report_progress(job, start / len(prompts))
            vectors.append(embed([prompt.text for prompt in prompts[start : start + EMBED_AT_ONCE]]))
        twins = curating.near_duplicates(np.concatenate(vectors), job.arguments["threshold"]) if vectors else []
        job.result = {"twins": [(prompts[a].pk, prompts[b].pk, similarity) for a, b, similarity in twins]}


@handles_request
def explain(run: RunningRequest) -> Result:
    """The parts, phrases and tokens that the study's methods take from a prompt."""
    prompt = run.study.pool.prompts.filter(pk=run.arguments["prompt"]).first()
    if prompt is None:
        raise UserError("The prompt has been removed meanwhile.")
    drawing = [method for method in run.study.methods.all() if method.generates]
    found = [(method.name, recipes.explain(method.kind, method.settings, as_contract(prompt))) for method in drawing]
    return {"text": prompt.text, "methods": [(name, parts) for name, parts in found if parts]}
