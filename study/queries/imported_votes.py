"""What a study's imported votes rest on, and which therefore may not change."""

from collections.abc import Sequence

from django.db.models import Exists, OuterRef, Q, QuerySet

from study.common.progress import chunks
from study.models import Method, Prompt, Study
from study.models.imported_votes import ImportedVote


def voted_methods(study: Study) -> QuerySet[Method]:
    as_one, as_other = (Exists(ImportedVote.objects.filter(**{side: OuterRef("pk")})) for side in ("method", "other"))
    return study.methods.filter(Q(as_one) | Q(as_other))


def voted_prompt(study: Study, prompts: Sequence[Prompt]) -> Prompt | None:
    """One of the prompts that has imported votes in the study, if any has."""
    for some in chunks(prompts) if study.vote_imports.exists() else ():
        row = ImportedVote.objects.filter(origin__study=study, prompt__in=some).select_related("prompt").first()
        if row:
            return row.prompt
    return None
