"""What raters answered in the practice and the survey. Previews and raters who withdrew are left out."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from django.db.models import Count, Q, QuerySet

from study.models import PracticeRun, PracticeTrial, Study, SurveyResponse


class SurveyAnswer(NamedTuple):
    rater: str
    when: str
    question: str
    answer: str


class PracticeAnswer(NamedTuple):
    """`passed` is about the rater, and None if they did not answer every trial."""

    rater: str
    trial: int
    criterion: str
    prompt: str
    right: bool
    passed: bool | None


class Version(NamedTuple):
    """One version of the practice, and how its raters fared."""

    trials: int
    must_get_right: int
    passed: int
    failed: int
    unfinished: int


class Difficulty(NamedTuple):
    number: int
    prompt: str
    answered: int
    right: int


@dataclass
class Tally:
    """A question in one wording. `given` counts the answers, and has every option."""

    when: str
    question: str
    is_free: bool
    given: Counter[str]
    left_out: int = 0


def survey_answers(study: Study) -> list[SurveyAnswer]:
    rows = _responses(study).values_list("rater__pseudonym", "when", "answers")
    return [
        SurveyAnswer(rater, when, each["question"], each["answer"])
        for rater, when, answers in rows
        for each in answers
        if each["answer"]
    ]


def survey_tallies(study: Study) -> list[Tally]:
    """A question whose words or options were edited is counted apart for each version."""
    found: dict[tuple[str, ...], Tally] = {}
    for when, answers in _responses(study).values_list("when", "answers"):
        for each in answers:
            question, options = each["question"], each["options"]
            new = Tally(when, question, not options, Counter(dict.fromkeys(options, 0)))
            tally = found.setdefault((when, question, *options), new)
            if each["answer"]:
                tally.given[each["answer"]] += 1
            else:
                tally.left_out += 1
    return sorted(found.values(), key=lambda tally: tally.when == "after")


def practice_answers(study: Study) -> list[PracticeAnswer]:
    answered = PracticeTrial.objects.filter(run__in=_runs(study), right__isnull=False).order_by("run", "number")
    rows = answered.values_list("run__rater__pseudonym", "number", "shown", "right", "run__passed")
    return [
        PracticeAnswer(rater, number, shown["criterion"]["name"], shown["prompt"], bool(right), passed)
        for rater, number, shown, right, passed in rows.iterator()
    ]


def difficulties(study: Study) -> list[Difficulty]:
    answers = [(each.trial, each.prompt, each.right) for each in practice_answers(study)]
    counts = Counter(answers)
    trials = sorted({(number, prompt) for number, prompt, _ in counts})
    return [Difficulty(*each, counts[*each, True] + counts[*each, False], counts[*each, True]) for each in trials]


def versions(study: Study) -> list[Version]:
    """Versions are told apart by their length and their pass mark, in the order in which they came into use."""
    runs = _runs(study).annotate(length=Count("trials")).order_by("rater")
    counts = Counter(runs.values_list("length", "must_get_right", "passed"))
    used = dict.fromkeys((length, needed) for length, needed, _ in counts)
    return [Version(*each, counts[*each, True], counts[*each, False], counts[*each, None]) for each in used]


def _runs(study: Study) -> QuerySet[PracticeRun]:
    return PracticeRun.objects.filter(_of_raters(study))


def _responses(study: Study) -> QuerySet[SurveyResponse]:
    return SurveyResponse.objects.filter(_of_raters(study)).order_by("id")


def _of_raters(study: Study) -> Q:
    return Q(rater__study=study, rater__preview=False, rater__withdrawn_at=None)
