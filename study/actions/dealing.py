"""Dealing trials: equal shares for comparisons, least-seen prompts first, sides drawn afresh."""

import hashlib
import heapq
import secrets
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from study.actions import counts, freezing, states
from study.common import sql
from study.media import renditions
from study.models import Rater, Study, Trial
from study.models.voting import now_ms

HOLD_MS = 2 * 60 * 1000  # Voting renews it. A rater who is away for longer can still answer their trials.
SMALLEST_HAND, LARGEST_HAND = 4, 32

chance = secrets.SystemRandom()


class Card(NamedTuple):
    """All that a browser learns of a trial."""

    trial: str
    prompt: str
    left: str
    right: str


@dataclass(frozen=True)
class Hand:
    """A rater's unanswered trials in order, and their progress. Without cards they have finished, or must wait."""

    state: str
    cards: list[Card]
    done: int
    total: int


class _Pick(NamedTuple):
    pair: int
    comparison: int | None
    look: int


class _Table(NamedTuple):
    """What a deal goes by: the study's counts, and the rater's trials so far."""

    comparisons: dict[int, int]
    """How often each was dealt, among those that are not decided."""
    dealt: int
    seen: int
    done: int
    pending: int
    released: int
    position: int
    withdrawn: bool
    others_absent: bool


_PENDING = """
    SELECT t.ticket, t.flipped, p.image_a_id, p.image_b_id, m.text
    FROM study_trial t JOIN study_pair p ON p.id = t.pair_id JOIN study_prompt m ON m.id = p.prompt_id
    WHERE t.rater_id = %s AND t.choice = '' ORDER BY t.position
"""
_ABSENT = "SELECT id FROM study_rater WHERE study_id = %s AND holds_until < %s AND id <> %s ORDER BY holds_until LIMIT"
_TABLE = f"""
    WITH mine AS (
        SELECT count(*) AS seen, count(*) FILTER (WHERE choice IN {Trial.VOTES}) AS done,
               count(*) FILTER (WHERE choice = '') AS pending,
               count(*) FILTER (WHERE choice = '' AND NOT held) AS released, coalesce(max(position) + 1, 0) AS position
        FROM study_trial WHERE rater_id = %s
    )
    SELECT c.id, c.dealt, c.decided, mine.*,
           (SELECT 1 FROM study_rater WHERE id = %s AND withdrawn_at IS NULL) IS NULL, ({_ABSENT} 1) IS NOT NULL
    FROM mine LEFT JOIN study_comparison c ON c.study_id = %s
"""
# PostgreSQL expects `<>` to pass most rows, so it walks the index and stops early. With IS NULL it sorts them all.
_LEAST_SEEN = """
    SELECT * FROM (
        SELECT p.id, p.comparison_id, p.look
        FROM study_pair p
        WHERE {among} AND p.status = 'live' {excluding}
          AND coalesce((SELECT 1 FROM study_trial t WHERE t.rater_id = %s AND t.look = p.look), 0) <> 1
          AND coalesce((SELECT 1 FROM study_report r
                        WHERE r.rater_id = %s AND r.image_id IN (p.image_a_id, p.image_b_id) LIMIT 1), 0) <> 1
        ORDER BY p.dealt, p."order" LIMIT %s
    ) AS least_seen
"""


def deal(rater: Rater, *, ahead: bool) -> Hand:
    """Top up a rater's hand: to one trial, or with `ahead` to a block that a browser can preload."""
    study = rater.study
    states.close_if_due(study)
    renewal = f"UPDATE study_rater SET holds_until = {now_ms() + HOLD_MS} WHERE id = {rater.pk}"
    # A study's deals take turns, so each round trip in this block counts, and the wait for the disk comes after it.
    with sql.turn(), transaction.atomic():
        study.state = freezing.lock(study)
        table = _survey(rater)
        running = study.state == Study.State.OPEN or rater.preview
        if running and not table.withdrawn and (writes := _top_up(rater, table, ahead)):
            sql.run_all([*writes, renewal], durable=False)
    total = max(table.done + table.pending, visit_length(study, passed=table.seen - table.done - table.pending))
    if not running:
        return Hand(study.state, [], table.done, total)
    cards = [_card(study, *row) for row in sql.run(_PENDING, [rater.pk]).fetchall()]
    with sql.turn():
        if cards:
            sql.run_all([renewal])  # This commit takes the one before it to disk too.
        elif not rater.finished_at:
            Rater.objects.filter(pk=rater.pk).update(finished_at=timezone.now(), holds_until=None)
    return Hand(Study.State.OPEN, cards, table.done, max(total, table.done + len(cards)))


def visit_length(study: Study, passed: int = 0) -> int:
    rules = study.rules
    return min(rules.quota, study.deck_size + (rules.checks.count if rules.checks else 0) - passed)


def _hand_size(study: Study, done: int, dealt: int) -> int:
    """Hands grow with a rater's votes, so that those who leave early take little with them."""
    size = min(SMALLEST_HAND + done // 4, LARGEST_HAND)
    target = study.rules.voting.target_votes
    return min(size, max(target - dealt, 2)) if target else size


def _survey(rater: Rater) -> _Table:
    rows = sql.run(_TABLE, [rater.pk, rater.pk, rater.study_id, now_ms(), rater.pk, rater.study_id]).fetchall()
    comparisons = {pk: dealt for pk, dealt, decided, *_ in rows if pk and not decided}
    return _Table(comparisons, sum(row[1] or 0 for row in rows), *rows[0][3:])


def _top_up(rater: Rater, table: _Table, ahead: bool) -> list[str]:
    """The statements that add the trials which the hand lacks."""
    study = rater.study
    if table.others_absent:
        absent = [pk for (pk,) in sql.run(f"{_ABSENT} 500", [study.pk, now_ms(), rater.pk]).fetchall()]
        counts.set_held(Trial.objects.filter(rater__in=absent, choice=""), False)
        Rater.objects.filter(id__in=absent).update(holds_until=None)
    if returning := table.released and not rater.preview:
        counts.set_held(rater.trials.filter(choice=""), True)
        Rater.objects.filter(pk=rater.pk).update(holds_until=now_ms() + HOLD_MS)
    if table.others_absent or returning:
        table = _survey(rater)
    size = min(_hand_size(study, table.done, table.dealt) if ahead else 1, study.rules.quota - table.done)
    picks = _picks(rater, table.comparisons, table.position, size - table.pending) if size > table.pending else []
    return _new_trials(rater, picks, table.position) if picks else []


def _picks(rater: Rater, comparisons: dict[int, int], position: int, wanted: int) -> list[_Pick]:
    """The pairs for the next `wanted` positions, with attention checks in their places."""
    slots = [slot - position for slot in _check_positions(rater) if position <= slot < position + wanted]
    checks = _least_seen(rater, {None: len(slots)}, []) if slots else []
    picks = _balanced(rater, comparisons, wanted - len(checks))
    chance.shuffle(picks)
    for slot, check in zip(slots, checks, strict=False):
        if slot <= len(picks):
            picks.insert(slot, check)
    return picks


def _check_positions(rater: Rater) -> list[int]:
    """One position in each of the first runs of trials. The study's salt keeps a rater from working them out."""
    study, checks = rater.study, rater.study.rules.checks
    if not checks:
        return []
    run = max(2, min(checks.every, visit_length(study) // checks.count))
    draws = hashlib.shake_128(f"{study.salt} {rater.token}".encode()).digest(2 * checks.count)
    return [k * run + int.from_bytes(draws[2 * k : 2 * k + 2]) % run for k in range(checks.count)]


def _balanced(rater: Rater, comparisons: dict[int, int], wanted: int) -> list[_Pick]:
    """Give each trial to the comparison that is furthest behind, among those with pairs that the rater has not seen."""
    picks: dict[int, _Pick] = {}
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
            if picks.setdefault(pick.look, pick) is pick and pick.comparison:
                comparisons[pick.comparison] += 1
        comparisons = {pk: dealt for pk, dealt in comparisons.items() if not shares[pk]}
    return list(picks.values())


def _least_seen(rater: Rater, shares: dict[int | None, int], looks: list[int]) -> list[_Pick]:
    """So many pairs from each comparison (None for checks), other than `looks`, in one statement."""
    excluding = f"AND p.look NOT IN ({sql.marks(len(looks))})" if looks else ""
    statements, params = [], []
    for comparison, share in shares.items():
        among = "p.comparison_id = %s" if comparison else "p.study_id = %s AND p.comparison_id IS NULL"
        statements.append(_LEAST_SEEN.format(among=among, excluding=excluding))
        params += [comparison or rater.study_id, *looks, rater.pk, rater.pk, share]
    return [_Pick(*row) for row in sql.run("UNION ALL".join(statements), params).fetchall()]


def _new_trials(rater: Rater, picks: list[_Pick], position: int) -> list[str]:
    held, rows = not rater.preview, []
    for place, pick in enumerate(picks, position):
        ticket, flipped = divmod(chance.getrandbits(63), 2)
        rows.append(f"({rater.pk}, {pick.pair}, {ticket}, {pick.look}, {place}, {bool(flipped)}, {held}, '')")
    columns = "rater_id, pair_id, ticket, look, position, flipped, held, choice"
    counting = counts.changes([(pick.pair, pick.comparison) for pick in picks], 1) if held else []
    return [f"INSERT INTO study_trial ({columns}) VALUES {', '.join(rows)}", *counting]


def _card(study: Study, ticket: int, flipped: bool, image_a: int, image_b: int, text: str) -> Card:
    left, right = (image_b, image_a) if flipped else (image_a, image_b)
    return Card(f"{ticket:016x}", text, renditions.url(study, left), renditions.url(study, right))
