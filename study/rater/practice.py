"""The pages of a rater who is not admitted yet: the practice, its feedback, and the end for those who fail it."""

from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.http import urlencode

from study.actions import admission, endings, states
from study.config.panel import Panel
from study.models import PracticeRun, PracticeTrial, Rater, Study
from study.queries.practice import Exercise
from study.rater import access, ballots, survey, wording
from study.rater.pages import for_rater, links, see, show


def next_page(request: HttpRequest, rater: Rater) -> HttpResponse | None:
    """None once the rater is admitted, and while the study is paused or closed."""
    study = rater.study
    states.close_if_due(study)
    if not _has_failed(rater):
        if study.state == Study.State.CLOSED and not rater.preview:
            endings.note_presence(rater)
        if rater.has_code or (study.state != Study.State.OPEN and not rater.preview):
            return None
        endings.resume(rater)
        if page := survey.first_page(request, rater):
            return page
        if trial := admission.advance(rater):
            return _trial_page(request, rater, trial)
    return _failure_page(request, rater) if _has_failed(rater) else None


@for_rater
def answer(request: HttpRequest, rater: Rater) -> HttpResponse:
    """A POST answers a practice trial, and a GET shows the feedback on one that has been answered."""
    sent = (request.POST or request.GET).get("trial", "")
    number = int(sent) if sent.isdecimal() and len(sent) < 4 else 0
    if request.method != "POST":
        trial = PracticeTrial.objects.filter(run=rater.pk, number=number, right__isnull=False).first()
        return _trial_page(request, rater, trial) if trial else see(links(rater)["page"])
    choice = next(iter(ballots.choices(request.POST)), "")
    if not choice and "place" in request.POST:
        return see(access.same_seat(request, rater.study.slug, message="unranked"))
    trial = None if "next" in request.POST else admission.answer(rater, number, choice)
    if trial is None:
        return see(links(rater)["page"])
    query = {access.SEAT: access.seat_of(rater.token), "trial": str(number)}
    query |= {"message": "elsewhere"} if trial.answer != choice else {}
    return see(f"{reverse('practice', args=[rater.study.slug])}?{urlencode(query)}")


def way_out(rater: Rater) -> Panel | None:
    """How a paid rater who has failed goes back to their panel."""
    if rater.is_owed:  # The study closed on them once, and what they earned then stays theirs.
        return rater.panel
    stored = PracticeRun.objects.filter(rater=rater, passed=False).values_list("way_out", flat=True).first()
    return Panel.model_validate(stored) if stored else None


def _has_failed(rater: Rater) -> bool:
    return PracticeRun.objects.filter(rater=rater, passed=False).exists()


def _trial_page(request: HttpRequest, rater: Rater, trial: PracticeTrial) -> HttpResponse:
    study, exercise = rater.study, Exercise(**trial.shown)

    def address(digest: str) -> str:
        return reverse("illustration", args=[study.slug, digest])

    images, reference = [*map(address, exercise.images)], exercise.reference and address(exercise.reference)
    card = ballots.Card(trial=str(trial.number), prompt=exercise.prompt, images=images, reference=reference)
    rules = study.rules.model_copy(update={"voting": study.rules.voting.model_copy(update=exercise.buttons)})
    right = exercise.accepted if trial.answer else None
    context = ballots.context(rules, card, criteria=[exercise.asked], passing=False, right=right) | {
        "trial": trial,
        "total": trial.run.trials.count(),
        "practised": trial.number - (not trial.answer),
        "explanation": exercise.explanation if trial.answer else "",
        "instructions": wording.html(study, rater.consent.instructions),
    }
    return show(request, "practice", study, rater, **context)


def _failure_page(request: HttpRequest, rater: Rater) -> HttpResponse:
    run, panel = rater.practice, way_out(rater)
    shown, void = run.trials.filter(void=False), run.trials.filter(void=True).count()
    context = {
        "right": shown.filter(right=True).count(),
        "total": shown.count(),
        "needed": run.must_get_right - void,
        "code": panel and panel.completion_code,
        "way_back": panel and panel.way_back(rater.panel_id or "preview"),
    }
    return show(request, "unqualified", rater.study, rater, **context)
