"""A study's images, jobs and votes so far, as `status --json` and the API give them."""

from dataclasses import asdict
from typing import Any

from django.db.models import Count

from study.models import Study, Worker
from study.queries import availability, job_status, screening


def facts(study: Study) -> dict[str, Any]:
    prompts = study.pool.prompts.count()
    return {
        "study": study.slug,
        "state": study.state,
        "prompts": prompts,
        **screening.counted_votes(study).aggregate(votes=Count("id"), raters=Count("rater", distinct=True)),
        "methods": {
            name: {"ready": prompts - sum(reasons.values()), "missing": reasons}
            for name, reasons in availability.missing(study).items()
        },
        "jobs": [asdict(step) for step in job_status.steps(study)],
        "failures": [asdict(failure) for failure in job_status.failures(study)],
        "workers": [f"{worker.name} ({worker.device})" for worker in Worker.objects.alive().filter(light=False)],
    }
