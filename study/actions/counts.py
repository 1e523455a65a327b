"""Keeping each pair's and comparison's `dealt` equal to its held trials. Callers hold the study's lock."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from django.db.models import QuerySet

from study.common import sql
from study.common.progress import chunks
from study.models import Trial


def changes(pairs: Sequence[tuple[int, int | None]], step: int) -> list[str]:
    """The statements that move the counts by `step` for each (pair id, comparison id)."""
    return [
        *_changes("study_pair", (pair for pair, _ in pairs), step),
        *_changes("study_comparison", (comparison for _, comparison in pairs if comparison), step),
    ]


def set_held(trials: QuerySet[Trial], held: bool) -> None:
    """Take trials out of the deck, or put them back."""
    # The row locks keep out a vote, which does not wait for the study's lock.
    changing = trials.filter(held=not held, rater__preview=False).select_for_update(of=["self"])
    if rows := list(changing.values_list("id", "pair", "pair__comparison")):
        for chunk in chunks(rows):
            Trial.objects.filter(id__in=[row[0] for row in chunk]).update(held=held)
        sql.run_all(changes([row[1:] for row in rows], 1 if held else -1))


def _changes(table: str, ids: Iterable[int], step: int) -> Iterator[str]:
    by_amount = defaultdict(list)
    for pk, times in Counter(ids).items():
        by_amount[times * step].append(pk)
    for amount, pks in by_amount.items():
        yield f"UPDATE {table} SET dealt = dealt + {amount} WHERE id IN ({', '.join(map(str, pks))})"
