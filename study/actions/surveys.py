"""Storing a rater's answers to the survey, under the words in which they were asked."""

from collections.abc import Iterable

from django.db import transaction

from study.actions import freezing
from study.config.survey import Question, When
from study.models import Rater, SurveyResponse


def unasked(rater: Rater, when: When) -> list[Question]:
    """The questions of that page, unless the rater has sent or skipped it."""
    survey = rater.study.rules.survey
    questions = survey.asked(when) if survey else []
    return [] if not questions or rater.responses.filter(when=when).exists() else questions


@transaction.atomic
def respond(rater: Rater, when: When, given: Iterable[tuple[Question, str]]) -> None:
    """An empty answer is a question that was left out. The first response to a page stands."""
    freezing.lock(rater.study)
    if Rater.objects.filter(pk=rater.pk, withdrawn_at=None).exists():
        answers = [{"question": each.question, "options": each.options, "answer": answer} for each, answer in given]
        SurveyResponse.objects.get_or_create(rater=rater, when=when, defaults={"answers": answers})
