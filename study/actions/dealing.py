"""Dealing trials: equal shares for comparisons, least-seen prompts first, sides drawn afresh."""

import hashlib
import heapq
import secrets
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from study import renditions, sql
from study.actions import counts, freezing, states
from study.models import Rater, Study, Trial
from study.models.voting import now_ms

HOLD_MS = 10 * 60 * 1000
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
    image_a: int
    image_b: int
    text: str


_PENDING = """
    SELECT t.ticket, t.flipped, t.held, p.image_a_id, p.image_b_id, m.text
    FROM study_trial t JOIN study_pair p ON p.id = t.pair_id JOIN study_prompt m ON m.id = p.prompt_id
    WHERE t.rater_id = %s AND t.choice = '' ORDER BY t.position
"""
_TALLY = f"""
    SELECT count(*), count(*) FILTER (WHERE choice IN {Trial.VOTES}), count(*) FILTER (WHERE choice = ''),
           coalesce(max(position) + 1, 0)
    FROM study_trial WHERE rater_id = %s
"""
_LEAST_SEEN = """
    SELECT * FROM (
        SELECT p.id, p.comparison_id, p.look, p.image_a_id, p.image_b_id,
               (SELECT text FROM study_prompt WHERE id = p.prompt_id)
        FROM study_pair p
        WHERE {among} AND p.status = 'live' {excluding}
          AND (SELECT 1 FROM study_trial t WHERE t.rater_id = %s AND t.look = p.look) IS NULL
          AND (SELECT 1 FROM study_report r
               WHERE r.rater_id = %s AND r.image_id IN (p.image_a_id, p.image_b_id) LIMIT 1) IS NULL
        ORDER BY p.dealt, p."order" LIMIT %s
    ) AS least_seen
"""


@transaction.atomic
def deal(rater: Rater, *, ahead: bool) -> Hand:
    """Top up a rater's hand: to one trial, or with `ahead` to a block that a browser can preload."""
    study = rater.study
    study.state = freezing.lock(study)
    comparisons = sql.run("SELECT id, dealt, decided FROM study_comparison WHERE study_id = %s", [study.pk]).fetchall()
    dealt = sum(count for _, count, _ in comparisons)
    states.close_if_due(study, dealt)
    seen, done, pending, position = sql.run(_TALLY, [rater.pk]).fetchone()
    total = max(done + pending, visit_length(study, passed=seen - done - pending))
    if study.state != Study.State.OPEN and not rater.preview:
        return Hand(study.state, [], done, total)

    cards = _held_cards(rater) if pending else []
    _release_abandoned(study, rater, comparisons := {pk: count for pk, count, decided in comparisons if not decided})
    wanted = min(_hand_size(study, done, dealt) if ahead else 1, study.rules.quota - done) - len(cards)
    if wanted > 0:
        cards += _new_cards(rater, _picks(rater, comparisons, position, wanted), position)
    if cards:
        sql.run("UPDATE study_rater SET holds_until = %s WHERE id = %s", [now_ms() + HOLD_MS, rater.pk])
    elif not rater.finished_at:
        Rater.objects.filter(pk=rater.pk).update(finished_at=timezone.now(), holds_until=None)
    return Hand(Study.State.OPEN, cards, done, max(total, done + len(cards)))


def visit_length(study: Study, passed: int = 0) -> int:
    rules = study.rules
    return min(rules.quota, study.deck_size + (rules.checks.count if rules.checks else 0) - passed)


def _hand_size(study: Study, done: int, dealt: int) -> int:
    """Hands grow with a rater's votes, so that those who leave early take little with them."""
    size = min(SMALLEST_HAND + done // 4, LARGEST_HAND)
    target = study.rules.voting.target_votes
    return min(size, max(target - dealt, 2)) if target else size


def _held_cards(rater: Rater) -> list[Card]:
    rows = sql.run(_PENDING, [rater.pk]).fetchall()
    if not rater.preview and not all(held for _, _, held, *_ in rows):
        counts.set_held(rater.trials.filter(choice=""), True)  # They were away for a while and have come back.
    return [_card(rater.study, ticket, flipped, a, b, text) for ticket, flipped, _, a, b, text in rows]


def _release_abandoned(study: Study, present: Rater, comparisons: dict[int, int]) -> None:
    """Put absent raters' trials back into the deck, and bring the counts in `comparisons` up to date."""
    absent = "SELECT id FROM study_rater WHERE study_id = %s AND holds_until < %s AND id <> %s LIMIT 500"
    if raters := [pk for (pk,) in sql.run(absent, [study.pk, now_ms(), present.pk]).fetchall()]:
        counts.set_held(Trial.objects.filter(rater__in=raters, choice=""), False)
        Rater.objects.filter(id__in=raters).update(holds_until=None)
        comparisons.update(study.comparisons.filter(decided=False).values_list("id", "dealt"))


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


def _new_cards(rater: Rater, picks: list[_Pick], position: int) -> list[Card]:
    if not picks:
        return []
    cards, values = [], []
    for offset, pick in enumerate(picks):
        ticket, flipped = chance.getrandbits(62), bool(chance.getrandbits(1))
        values += [rater.pk, pick.pair, ticket, pick.look, position + offset, flipped, not rater.preview]
        cards.append(_card(rater.study, ticket, flipped, pick.image_a, pick.image_b, pick.text))
    rows = sql.marks(len(picks), f"({sql.marks(7)}, '')")
    columns = "rater_id, pair_id, ticket, look, position, flipped, held, choice"
    sql.run(f"INSERT INTO study_trial ({columns}) VALUES {rows}", values)
    if not rater.preview:
        counts.add([(pick.pair, pick.comparison) for pick in picks], 1)
    return cards


def _card(study: Study, ticket: int, flipped: bool, image_a: int, image_b: int, text: str) -> Card:
    left, right = (image_b, image_a) if flipped else (image_a, image_b)
    return Card(f"{ticket:016x}", text, renditions.url(study, left), renditions.url(study, right))
