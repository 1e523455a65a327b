"""Counting the results that a page has asked for."""

import logging

from django.db import InterfaceError, OperationalError
from django.utils import timezone

from study.actions import cached_results
from study.common import database
from study.models import Job, Study
from study.queries import dashboard, freshness
from study.workers.state import WorkerState

log = logging.getLogger(__name__)


def count(jobs: list[Job], state: WorkerState) -> None:
    began = timezone.now()
    with database.consistent_read():
        study = Study.objects.get(jobs=jobs[0])
        terms, progress = freshness.terms_hash(study), freshness.progress_hash(study, freshness.is_small(study))
        try:
            parts = dashboard.parts(study) | {"error": ""}
        except (OperationalError, InterfaceError):
            raise
        except Exception as error:
            # Without an answer in the cache, the page would ask again without end.
            log.exception("The results of “%s” could not be worked out.", study)
            parts = dict.fromkeys(cached_results.PARTS) | {"error": f"{type(error).__name__}: {error}"}
    cached_results.store(study, began, terms_hash=terms, progress_hash=progress, **parts)
