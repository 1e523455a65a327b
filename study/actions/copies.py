"""Copying and deleting studies."""

from django.core.files.storage import default_storage
from django.db import transaction

from study.actions import checks, freezing, illustrations, images, methods
from study.actions.studies import create_study
from study.models import Draw, Method, Pool, Slot, Study, Trial
from study.queries.availability import rendition_paths


@transaction.atomic
def copy_study(study: Study, slug: str, pool: Pool | None = None) -> Study:
    """A draft with the same rules, methods and imported images, and no raters. `pool` is a copy of its pool."""
    twin = create_study(slug, pool or study.pool, study.rules, like=study)
    for method in sorted(study.methods.all(), key=lambda method: method.kind == Method.SELECT):
        copied = methods.copy_method(method, twin, method.name)
        Method.objects.filter(pk=copied.pk).update(position=method.position, revision=method.revision)
    methods.set_comparisons(twin, list(study.arms().values()))
    checks.supply(twin, checks.supplied(study))
    illustrations.store(twin, illustrations.stored(study))
    return twin


def delete_study(study: Study, *, with_votes: bool = False) -> None:
    """Delete a study and the images that only it used. One with votes goes only when that is asked for."""
    with transaction.atomic():
        freezing.lock(study)
        if not with_votes and freezing.has_votes(study):
            raise freezing.refusal(study, "it is not deleted unless you confirm that they go too", "Export them first")
        drawn = Draw.objects.filter(method__study=study).values_list("candidate__image", flat=True)
        used = {*drawn, *Slot.objects.filter(item__study=study).values_list("image", flat=True)}
        copies = rendition_paths(study)
        Trial.objects.filter(rater__study=study).delete()
        study.delete()
    for path in copies:
        default_storage.delete(path)
    images.delete_unused(used)
