"""Copying and deleting studies."""

from django.db import transaction

from study.actions import checks, cleanup, freezing, illustrations, job_requests, methods
from study.actions.studies import create_study
from study.models import JobRequest, Method, Pool, Study, Trial
from study.queries.scoring import imported_scores


@transaction.atomic
def copy_study(study: Study, slug: str, pool: Pool | None = None) -> Study:
    """A draft with the same rules, methods and imported images, and no raters. `pool` is a copy of its pool."""
    twin = create_study(slug, pool or study.pool, study.rules, like=study)
    for method in sorted(study.methods.all(), key=lambda method: method.kind == Method.SELECT):
        copied = methods.copy_method(method, twin, method.name)
        Method.objects.filter(pk=copied.pk).update(position=method.position, revision=method.revision)
    live, baseline = study.arms(retired=False).values(), study.rules.baseline
    methods.set_comparisons(twin, [group for group in live if not baseline or baseline in group])
    checks.supply(twin, checks.supplied(study))
    illustrations.store(twin, illustrations.stored(study))
    return twin


def delete_study(study: Study, *, with_votes: bool = False) -> None:
    """Delete a study with every file that only it used. One with votes goes only when that is asked for."""
    with transaction.atomic():
        freezing.lock(study)
        study.refresh_from_db()
        if not with_votes and freezing.has_votes(study):
            raise freezing.refusal(study, "it is not deleted unless you confirm that they go too", "Export them first")
        requests = list(JobRequest.objects.filter(job__study=study))
        cleanup.drop_renditions_after_commit(study, study.items.all())
        Trial.objects.filter(rater__study=study).delete()
        imported_scores(study).delete()
        Study.objects.filter(pk=study.pk).delete()
        Pool.objects.filter(pk=study.pool_id, source=Pool.OF_STUDY + study.slug, studies=None).delete()
    for job_request in requests:  # Its uploads and downloads.
        job_requests.discard(job_request)
    cleanup.drop_images(generated=True)
    cleanup.drop_orphans()
