"""Recording answers. Each returns only after its commit, and sending one again changes nothing."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import lru_cache, partial
from typing import NamedTuple

from django.db import transaction

from study.actions import counts, endings, freezing, states
from study.common import sql
from study.config.criteria import MOST_METHODS
from study.models import Criterion, ImageReport, Rater, Study, Trial
from study.models.voting import now_ms
from study.queries import answers, tiles

PASSES = {"skip": Trial.State.SKIPPED.value, "broken": Trial.State.BROKEN.value}
REPORTS = {f"report_{place}": place for place in answers.PLACES}
MOST_UNDOS = 1000  # Of one trial.
LONGEST_ANSWER = 200


class Outcome(StrEnum):
    STORED = "stored"
    STORED_BEFORE = "stored before"
    OTHER_STORED_BEFORE = "other stored before"
    UNDONE = "undone"
    GONE = "gone"  # The trial is not this rater's, or its item has left the deck.
    NOT_OFFERED = "not offered"
    PAUSED = "paused"
    CLOSED = "closed"


class _Ending(NamedTuple):
    """What choices make of a trial that shows from `fewest` to `most` images."""

    state: str
    answers: str = ""
    fewest: int = 1
    most: int = MOST_METHODS


class _Criteria(NamedTuple):
    version: str
    ending: Callable[[tuple[str, ...]], _Ending | None]


# By slug, as this process last read them. _ANSWER matches no row if they have changed since.
_known_criteria: dict[str, _Criteria] = {}

# A trial that is passed over stays held until its rater's next deal, which has the lock that the counts need.
_ANSWER = """
    UPDATE study_trial SET state = %s, answers = %s, answered_at = %s, response_ms = %s
    WHERE length(layout) BETWEEN %s AND %s AND ticket = %s AND state = 'pending' AND held AND rater_id = (
        SELECT r.id FROM study_rater r JOIN study_study s ON s.id = r.study_id
        WHERE r.token = %s AND s.slug = %s AND s.criteria_version = %s
          AND s.state = 'open' AND (s.closes_at IS NULL OR s.closes_at > %s)
    )
"""


def record(
    slug: str, token: str, ticket: int, choices: Sequence[str], response_ms: int | None, age_ms: int = 0
) -> Outcome:
    """Store a rater's choices for one of their own trials, one for each criterion, which they made `age_ms` ago."""
    # What no criterion offers is not worth remembering, and may be long.
    choices = tuple(choices) if sum(map(len, choices)) <= LONGEST_ANSWER else ()
    with sql.turn():
        known = _known_criteria.get(slug)
        if known and _store_without_lock(known, slug, token, ticket, choices, response_ms):
            return Outcome.STORED
        rater = Rater.objects.select_related("study").filter(token=token, study__slug=slug).first()
        if rater is None:
            return Outcome.GONE
        if known is None or known.version != rater.study.criteria_version:
            known = _known_criteria[slug] = _read_criteria(rater.study)
            if _store_without_lock(known, slug, token, ticket, choices, response_ms):
                return Outcome.STORED
        return _store_under_lock(rater, ticket, choices, response_ms, age_ms)


def refusal(rater: Rater, age_ms: int) -> Outcome | None:
    """Why something that the rater did `age_ms` ago cannot count, if it cannot. The caller holds the study's lock."""
    study = rater.study
    states.close_if_due(study, dealt=0)
    if study.state == Study.State.OPEN or rater.preview:
        return None
    in_time = study.stopped_at is not None and now_ms() - age_ms < study.stopped_at
    if study.state == Study.State.PAUSED:
        return None if in_time else Outcome.PAUSED
    return None if in_time and study.is_within_grace else Outcome.CLOSED


def was_undone(rater: Rater, ticket: int) -> bool:
    """Each undo gives a trial the next ticket."""
    return rater.trials.filter(ticket__gt=ticket, ticket__lte=ticket + MOST_UNDOS).exists()


def _read_criteria(study: Study) -> _Criteria:
    remembering = lru_cache(maxsize=1024)(partial(_ending, list(study.criteria.all())))
    return _Criteria(study.criteria_version, remembering)


def _ending(criteria: list[Criterion], choices: tuple[str, ...]) -> _Ending | None:
    if len(choices) == 1 and choices[0] in PASSES:
        return _Ending(PASSES[choices[0]])
    if len(choices) == 1 and choices[0] in REPORTS:
        return _Ending(Trial.State.REPORTED.value, fewest=answers.PLACES[REPORTS[choices[0]]] + 1)
    encoded = answers.encode(criteria, choices)
    return _Ending(Trial.State.ANSWERED.value, *encoded) if encoded else None


def _store_without_lock(
    known: _Criteria, slug: str, token: str, ticket: int, choices: tuple[str, ...], response_ms: int | None
) -> bool:
    ending = known.ending(choices)
    if ending is None or choices[0] in REPORTS:
        return False
    state, encoded, fewest, most = ending
    now = now_ms()
    values = [state, encoded, now, response_ms, fewest, most, ticket, token, slug, known.version, now]
    return sql.run(_ANSWER, values).rowcount > 0


@transaction.atomic
def _store_under_lock(
    rater: Rater, ticket: int, choices: tuple[str, ...], response_ms: int | None, age_ms: int
) -> Outcome:
    """For a report, a preview, a late answer or a trial that had gone back into the deck, and to explain a refusal."""
    study = rater.study
    freezing.lock_and_reread(study)
    this = rater.trials.filter(ticket=ticket)
    trial = this.select_related("item").select_for_update(of=["self"]).first()
    if trial is None:
        return Outcome.UNDONE if was_undone(rater, ticket) else Outcome.GONE
    if trial.state == Trial.State.VOID:
        return Outcome.GONE
    ending = _ending(list(study.criteria.all()), choices)
    if trial.state != Trial.State.PENDING:
        is_same = ending and (ending.state, ending.answers) == (trial.state, trial.answers)
        return Outcome.STORED_BEFORE if is_same else Outcome.OTHER_STORED_BEFORE
    if ending is None or not ending.fewest <= len(trial.layout) <= ending.most:
        return Outcome.NOT_OFFERED
    refused = refusal(rater, age_ms)
    if not refused:
        counts.set_held(this, ending.state == Trial.State.ANSWERED)
        this.update(state=ending.state, answers=ending.answers, answered_at=now_ms(), response_ms=response_ms)
        if ending.state == Trial.State.REPORTED:
            _report(rater, trial, REPORTS[choices[0]])
    if study.state == Study.State.CLOSED:
        endings.note_presence(rater)
    return refused or Outcome.STORED


def _report(rater: Rater, trial: Trial, place: str) -> None:
    images = tiles.images_in(trial.item, answers.slot_on(trial.layout, place))
    about = {"study_id": rater.study_id, "prompt_id": trial.item.prompt_id}
    for image in images:
        ImageReport.objects.get_or_create(rater=rater, image_id=image, defaults=about)
    counts.void(rater.trials.filter(tiles.showing(images, "item")))
