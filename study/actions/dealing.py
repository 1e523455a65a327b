"""Dealing trials: equal shares for comparisons, least-seen prompts first, places drawn afresh."""

import heapq
import secrets
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from django.db import transaction

from study.actions import check_places, counts, endings, freezing, states
from study.common import sql
from study.media import renditions
from study.models import Rater, Study, Trial
from study.models.voting import now_ms
from study.queries import answers

HOLD_MS = 90_000  # Voting renews it. A rater who is away for longer can still answer their trials.
SMALLEST_HAND, LARGEST_HAND = 14, 48  # The page asks for more while it still has eleven, for a time offline.
LAST_SHARES = 8
TICKET_BITS = 62

chance = secrets.SystemRandom()


class Card(NamedTuple):
    """All that a browser learns of a trial."""

    trial: str
    prompt: str
    images: list[str]
    reference: str | None
    width: int
    height: int


@dataclass(frozen=True)
class Hand:
    """A rater's unanswered trials in order, and their progress. Without cards they have finished, or must wait."""

    state: str
    criteria_version: str
    cards: list[Card]
    done: int
    total: int


class _Pick(NamedTuple):
    item: int
    comparison: int | None
    fingerprint: int
    shown: int
    """A bit for each slot that is shown."""


class _Standing(NamedTuple):
    """What a deal goes by: the study's counts, and the rater's trials so far."""

    comparisons: dict[int, int]
    """How often each was dealt, among those that are neither decided nor retired."""
    dealt: int
    seen: int
    done: int
    pending: int
    released: int
    """Pending trials that went back into the deck while the rater was away."""
    passed: int
    passed_but_held: int
    position: int
    withdrawn: bool
    others_absent: bool


_PENDING = """
    SELECT t.ticket, t.layout, i.width, i.height, i.reference_id, p.text, s.slot, s.image_id
    FROM study_trial t JOIN study_item i ON i.id = t.item_id JOIN study_prompt p ON p.id = i.prompt_id
    JOIN study_slot s ON s.item_id = i.id
    WHERE t.rater_id = %s AND t.state = 'pending' ORDER BY t.position
"""
_ABSENT = "SELECT id FROM study_rater WHERE study_id = %s AND holds_until < %s AND id <> %s ORDER BY holds_until"
_STANDING = f"""
    WITH mine AS (
        SELECT count(*) AS seen, count(*) FILTER (WHERE state = 'answered') AS done,
               count(*) FILTER (WHERE state = 'pending') AS pending,
               count(*) FILTER (WHERE NOT held AND state = 'pending') AS released,
               count(*) FILTER (WHERE state IN ('skipped', 'broken', 'reported')) AS passed,
               count(*) FILTER (WHERE held AND state IN ('skipped', 'broken')) AS passed_but_held,
               coalesce(max(position) + 1, 0) AS position
        FROM study_trial WHERE rater_id = %s
    )
    SELECT c.id, c.dealt, c.decided OR c.retired, mine.*,
           (SELECT 1 FROM study_rater WHERE id = %s AND withdrawn_at IS NULL) IS NULL, ({_ABSENT} LIMIT 1) IS NOT NULL
    FROM mine LEFT JOIN study_comparison c ON c.study_id = %s
"""
# PostgreSQL expects `<>` to pass most rows, so it walks the index and stops early. With IS NULL it sorts them all.
_LEAST_SEEN = """
    SELECT *, {shown} FROM (
        SELECT i.id, i.comparison_id, i.fingerprint
        FROM study_item i
        WHERE {among} AND i.status = 'live' {excluding}
          AND coalesce((SELECT 1 FROM study_trial t WHERE t.rater_id = %s AND t.fingerprint = i.fingerprint), 0) <> 1
          AND i.id NOT IN (SELECT s.item_id FROM study_imagereport r JOIN study_slot s ON s.image_id = r.image_id
                           WHERE r.rater_id = %s)
        ORDER BY i.dealt, i."order" LIMIT %s
    ) AS least_seen
"""
_NO_REPORTED_TILE = """
    AND i.id NOT IN (SELECT t.item_id FROM study_imagereport r JOIN study_tile t ON t.image_id = r.image_id
                     WHERE r.rater_id = %s)
"""
_SHOWN = "(SELECT sum(1 << s.slot) FROM study_slot s WHERE s.item_id = least_seen.id AND s.same_as IS NULL)"
_RENEW = "UPDATE study_rater SET holds_until = %s WHERE id = %s"
_NEW_TRIALS = (
    "INSERT INTO study_trial (rater_id, item_id, ticket, fingerprint, position, layout, held, state, answers) VALUES "
)
_NEW_TRIAL = "(%s, %s, %s, %s, %s, %s, %s, 'pending', '')"


def deal(rater: Rater, *, ahead: bool) -> Hand:
    """Top up a rater's hand: to one trial, or with `ahead` to a block that a browser can preload."""
    study = rater.study
    states.close_if_due(study)
    if not rater.admitted:
        return look(rater)
    renewal = (_RENEW, [now_ms() + HOLD_MS, rater.pk])
    # A study's deals take turns, so each round trip in this block counts, and the wait for the disk comes after it.
    with sql.turn(), transaction.atomic():
        study.state = freezing.lock(study)
        standing = _standing(rater)
        if standing.passed_but_held:
            counts.set_held(rater.trials.filter(state__in=[Trial.State.SKIPPED, Trial.State.BROKEN]), False)
            standing = _standing(rater)
        running = _is_running(rater)
        writes = _top_up(rater, standing, ahead) if running and not standing.withdrawn else []
        if writes:
            sql.run_all([*writes, renewal], durable=False)
    if not running:
        return _stopped(rater, standing)
    cards = _cards(rater)
    if not cards and (writes or standing.pending):
        return deal(rater, ahead=ahead)  # They were answered or taken away just now, which is not the end of the visit.
    with sql.turn():
        if cards:
            sql.run(*renewal)  # This commit takes the one before it to disk too.
            endings.resume(rater)
        elif not standing.withdrawn:
            endings.finish(rater, standing.done, standing.passed)
    return _hand(rater, standing, cards)


def look(rater: Rater) -> Hand:
    """A rater's hand as it is, with nothing added or renewed."""
    states.close_if_due(rater.study, dealt=0)
    standing = _standing(rater)
    return _hand(rater, standing, _cards(rater)) if _is_running(rater) else _stopped(rater, standing)


def visit_length(study: Study, quota: int, passed: int = 0) -> int:
    checks = study.rules.checks
    return min(quota, study.deck_size + (checks.count if checks else 0) - passed)


def _is_running(rater: Rater) -> bool:
    if rater.has_code and rater.ending == Rater.Ending.CLOSED:
        return False
    return rater.study.state == Study.State.OPEN or rater.preview


def _total(rater: Rater, standing: _Standing) -> int:
    unpassed = standing.done + standing.pending
    return max(unpassed, visit_length(rater.study, rater.quota, standing.seen - unpassed))


def _hand(rater: Rater, standing: _Standing, cards: list[Card]) -> Hand:
    version = rater.study.criteria_version
    if not standing.done:  # Before the first vote, the question may have changed while this deal waited for its turn.
        (version,) = sql.run("SELECT criteria_version FROM study_study WHERE id = %s", [rater.study_id]).fetchone()
    total = max(_total(rater, standing), standing.done + len(cards))
    return Hand(Study.State.OPEN, version, cards, standing.done, total)


def _stopped(rater: Rater, standing: _Standing) -> Hand:
    """The hand in a paused or closed study. A pause keeps nobody from the end of a visit that they have finished."""
    study, total = rater.study, _total(rater, standing)
    rater.refresh_from_db(fields=["ending"])  # Closing has just ended their visit, perhaps.
    if standing.done and standing.done >= total:
        with sql.turn():
            endings.finish(rater, standing.done, standing.passed)
    has_finished = rater.has_code or rater.ending == Rater.Ending.COMPLETE
    state = Study.State.OPEN if has_finished and study.state == Study.State.PAUSED else study.state
    return Hand(state, study.criteria_version, [], standing.done, total)


def _hand_size(study: Study, standing: _Standing) -> int:
    """Hands grow with a rater's votes, so that those who leave early take little with them."""
    size, voting = min(SMALLEST_HAND + standing.done // 4, LARGEST_HAND), study.rules.voting
    if voting.votes_per_pair:  # What one rater holds, no other can be dealt. So the last items are shared out.
        left = voting.votes_per_pair * study.deck_size - sum(standing.comparisons.values())
        return min(size, max(left // LAST_SHARES, 2))
    return min(size, max(voting.target_votes - standing.dealt, 2)) if voting.target_votes else size


def _standing(rater: Rater) -> _Standing:
    rows = sql.run(_STANDING, [rater.pk, rater.pk, rater.study_id, now_ms(), rater.pk, rater.study_id]).fetchall()
    comparisons = {pk: dealt for pk, dealt, decided, *_ in rows if pk and not decided}
    return _Standing(comparisons, sum(row[1] or 0 for row in rows), *rows[0][3:])


def _top_up(rater: Rater, standing: _Standing, ahead: bool) -> list[sql.Statement]:
    """The statements that add the trials which the hand lacks."""
    study = rater.study
    if standing.others_absent:
        absent = [pk for (pk,) in sql.run(f"{_ABSENT} LIMIT 500", [study.pk, now_ms(), rater.pk]).fetchall()]
        counts.set_held(Trial.objects.filter(rater__in=absent).exclude(state=Trial.State.ANSWERED), False)
        Rater.objects.filter(id__in=absent).update(holds_until=None)
    returning = standing.released and not rater.preview
    if returning:
        wanted = study.rules.voting.votes_per_pair
        if wanted:  # Others have taken these over.
            taken = rater.trials.pending().filter(held=False, item__comparison__isnull=False, item__dealt__gte=wanted)
            counts.delete(taken)
        counts.set_held(rater.trials.pending(), True)
        sql.run(_RENEW, [now_ms() + HOLD_MS, rater.pk])
    if standing.others_absent or returning:
        standing = _standing(rater)
    if rater.has_code:  # Their work is done, whatever the study has gained since.
        return []
    size = min(_hand_size(study, standing) if ahead else 1, rater.quota - standing.done)
    lacking = size - standing.pending
    picks = _picks(rater, standing, lacking) if lacking > 0 else []
    return _new_trials(rater, picks, standing.position) if picks else []


def _picks(rater: Rater, standing: _Standing, wanted: int) -> list[_Pick]:
    """The items for the next `wanted` trials, with attention checks in their places."""
    places = _check_places(rater, standing, wanted)
    checks = _least_seen(rater, {None: len(places)}, []) if places else []
    if len(checks) < len(places) and standing.passed:
        check_places.free_skipped(rater)
        checks = _least_seen(rater, {None: len(places)}, [])
    picks = _balanced(rater, standing.comparisons, wanted - len(checks))
    if len(picks) + len(checks) < wanted and _cap(rater) and counts.release_excluded(rater.study):
        picks = _balanced(rater, _standing(rater).comparisons, wanted - len(checks))
    chance.shuffle(picks)
    for place, check in zip(places, checks, strict=False):
        if place <= len(picks):
            picks.insert(place, check)
    return picks


def _cap(rater: Rater) -> int | None:
    """An item that is held so often is not dealt to the rater."""
    return None if rater.preview else rater.study.rules.voting.votes_per_pair


def _check_places(rater: Rater, standing: _Standing, wanted: int) -> list[int]:
    """Which of the next `wanted` trials are checks. One that was passed over is made up for at once."""
    checks = rater.study.rules.checks
    if not checks:
        return []
    start = standing.done + standing.pending
    places = check_places.places(rater, checks, visit_length(rater.study, rater.quota))
    due = [place for place in places if place < start + wanted]
    dealt = check_places.count_standing(rater) if start else 0
    return [max(place - start, 0) for place in due[dealt:]][:wanted]


def _balanced(rater: Rater, comparisons: dict[int, int], wanted: int) -> list[_Pick]:
    """Give each trial to the comparison that is furthest behind, among those with items that the rater has not seen."""
    picks: dict[int, _Pick] = {}
    comparisons = dict(comparisons)
    while comparisons and len(picks) < wanted:
        queue = [(dealt, chance.random(), pk) for pk, dealt in comparisons.items()]
        heapq.heapify(queue)
        shares: Counter[int | None] = Counter()
        for _ in range(wanted - len(picks)):
            dealt, turn, pk = queue[0]
            heapq.heapreplace(queue, (dealt + 1, turn, pk))
            shares[pk] += 1
        for pick in _least_seen(rater, shares, list(picks)):
            shares[pick.comparison] -= 1
            if picks.setdefault(pick.fingerprint, pick) is pick and pick.comparison:
                comparisons[pick.comparison] += 1
        comparisons = {pk: dealt for pk, dealt in comparisons.items() if not shares[pk]}
    return list(picks.values())


def _least_seen(rater: Rater, shares: dict[int | None, int], taken: list[int]) -> list[_Pick]:
    """So many items from each comparison (None for checks), without the fingerprints `taken`, in one statement."""
    excluding = f"AND i.fingerprint NOT IN ({sql.marks(len(taken))})" if taken else ""
    slots = rater.study.rules.voting.methods_per_trial
    shown = _SHOWN if slots > 2 else 2**slots - 1  # Two images are only dealt if they differ.
    statements, params, cap = [], [], _cap(rater)
    for comparison, share in shares.items():
        among = "i.comparison_id = %s" if comparison else "i.study_id = %s AND i.comparison_id IS NULL"
        params.append(comparison or rater.study_id)
        if comparison and cap:
            among += " AND i.dealt < %s"
            params.append(cap)
        if not comparison or rater.study.rules.voting.grid:
            among += _NO_REPORTED_TILE
            params.append(rater.pk)
        statements.append(_LEAST_SEEN.format(shown=shown, among=among, excluding=excluding))
        params += [*taken, rater.pk, rater.pk, share]
    return [_Pick(*row) for row in sql.run("UNION ALL".join(statements), params).fetchall()]


def _new_trials(rater: Rater, picks: list[_Pick], first_position: int) -> list[sql.Statement]:
    held = not rater.preview
    values: list[object] = []
    for position, pick in enumerate(picks, first_position):
        layout = answers.new_layout(pick.shown, chance)
        values += [rater.pk, pick.item, chance.getrandbits(TICKET_BITS), pick.fingerprint, position, layout, held]
    counting = counts.changes([(pick.item, pick.comparison) for pick in picks], 1) if held else []
    return [(_NEW_TRIALS + ", ".join([_NEW_TRIAL] * len(picks)), values), *counting]


def _cards(rater: Rater) -> list[Card]:
    cards, salt, shows_prompt = [], rater.study.salt, rater.study.rules.shows_prompt
    rows = sql.run(_PENDING, [rater.pk]).fetchall()
    for (ticket, layout, width, height, photo, text), slots in groupby(rows, key=lambda row: row[:6]):
        urls = {row[6]: renditions.url(renditions.name(salt, row[7], width, height)) for row in slots}
        reference = renditions.url(renditions.reference_name(salt, photo, width, height)) if photo else None
        prompt = text if shows_prompt else ""
        cards.append(Card(f"{ticket:016x}", prompt, answers.as_shown(layout, urls), reference, width, height))
    return cards
