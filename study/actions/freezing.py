"""What may no longer change because votes rest on it."""

from django.db import connection
from django.db.models import Exists, OuterRef

from study.common import sql
from study.errors import UserError
from study.models import Method, Study, Trial
from study.queries import imported_votes


def lock(study: Study) -> str:
    """Have the study to ourselves until the transaction ends, and return its state. SQLite has one writer anyway."""
    exclusive = " FOR NO KEY UPDATE" if connection.vendor == "postgresql" else ""
    return sql.run(f"SELECT state FROM study_study WHERE id = %s{exclusive}", [study.pk]).fetchone()[0]


def lock_and_reread(study: Study) -> None:
    lock(study)
    study.refresh_from_db()


def has_votes(study: Study) -> bool:
    return has_own_votes(study) or study.vote_imports.exists()


def has_own_votes(study: Study) -> bool:
    """Votes that were cast here, as opposed to imported ones."""
    return Trial.objects.votes().filter(rater__study=study).exists()


def voted_comparisons(study: Study) -> set[int]:
    votes = Trial.objects.votes().filter(item__comparison=OuterRef("pk"))
    dealt = {} if study.rules.voting.votes_per_pair else {"dealt__gt": 0}  # There, excluded raters' votes are not held.
    return set(study.comparisons.filter(Exists(votes), **dealt).values_list("id", flat=True))


def voted_methods(study: Study) -> set[str]:
    """The names of the methods in comparisons that have votes, and of those that they select from."""
    methods = [
        *Method.objects.filter(arms__comparison__in=voted_comparisons(study)),
        *imported_votes.voted_methods(study),
    ]
    return {name for method in methods for name in (method.name, *method.sources)}


def refusal(study: Study, change: str, instead: str = "Start a study with another slug") -> UserError:
    return UserError(f"The study “{study}” has votes, so {change}. {instead}. Nothing was changed.")
