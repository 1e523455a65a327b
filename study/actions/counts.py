"""Keeping each item's and comparison's `dealt` equal to its held trials. Callers hold the study's lock."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from django.db.models import QuerySet

from study.common import sql
from study.common.progress import chunks
from study.models import Study, Trial
from study.queries import screening


def changes(items: Sequence[tuple[int, int | None]], step: int) -> list[sql.Statement]:
    """The statements that move the counts by `step` for each (item id, comparison id)."""
    return [
        *_changes("study_item", (item for item, _ in items), step),
        *_changes("study_comparison", (comparison for _, comparison in items if comparison), step),
    ]


def set_held(trials: QuerySet[Trial], held: bool) -> None:
    """Take trials out of the deck, or put them back."""
    # The row locks keep out a vote, which does not wait for the study's lock.
    changing = trials.filter(held=not held, rater__preview=False).select_for_update(of=["self"])
    for chunk in chunks(list(changing.values_list("id", "item", "item__comparison"))):
        Trial.objects.filter(id__in=[row[0] for row in chunk]).update(held=held)
        sql.run_all(changes([row[1:] for row in chunk], 1 if held else -1))


def release_excluded(study: Study) -> bool:
    """Under `votes_per_pair`, put back the items whose votes do not count. Returns whether there were any."""
    excluded = list(screening.exclusions(study))
    votes = Trial.objects.filter(rater__in=excluded, state=Trial.State.ANSWERED, held=True)
    found = bool(excluded) and votes.exists()
    if found:
        set_held(votes, False)
    return found


def hold_votes(trials: QuerySet[Trial]) -> None:
    """The reverse of release_excluded, for votes that may count again."""
    set_held(trials.filter(state=Trial.State.ANSWERED), True)


def void(trials: QuerySet[Trial]) -> None:
    """End those of the trials that are pending, because one of their images may no longer be shown."""
    pending = trials.filter(state=Trial.State.PENDING)
    set_held(pending, False)
    pending.update(state=Trial.State.VOID)


def delete(trials: QuerySet[Trial]) -> None:
    set_held(trials, False)
    trials.delete()


def _changes(table: str, ids: Iterable[int], step: int) -> Iterator[sql.Statement]:
    by_amount = defaultdict(list)
    for pk, times in Counter(ids).items():
        by_amount[times * step].append(pk)
    for amount, pks in by_amount.items():
        yield f"UPDATE {table} SET dealt = dealt + %s WHERE id IN ({sql.marks(len(pks))})", [amount, *pks]
