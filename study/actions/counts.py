"""Keeping each pair's and comparison's `dealt` equal to its held trials. Callers hold the study's lock."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from django.db.models import QuerySet

from study import sql
from study.models import Trial


def add(pairs: Sequence[tuple[int, int | None]], step: int) -> None:
    """Move the counts by `step` for each (pair id, comparison id)."""
    _add("study_pair", (pair for pair, _ in pairs), step)
    _add("study_comparison", (comparison for _, comparison in pairs if comparison), step)


def set_held(trials: QuerySet[Trial], held: bool) -> None:
    """Take trials out of the deck, or put them back."""
    # The row locks keep out a vote, which does not wait for the study's lock.
    changing = trials.filter(held=not held, rater__preview=False).select_for_update(of=["self"])
    if rows := list(changing.values_list("id", "pair", "pair__comparison")):
        for start in range(0, len(rows), 5000):
            Trial.objects.filter(id__in=[row[0] for row in rows[start : start + 5000]]).update(held=held)
        add([row[1:] for row in rows], 1 if held else -1)


def _add(table: str, ids: Iterable[int], step: int) -> None:
    by_amount = defaultdict(list)
    for pk, times in Counter(ids).items():
        by_amount[times * step].append(pk)
    for amount, pks in by_amount.items():
        sql.run(f"UPDATE {table} SET dealt = dealt + %s WHERE id IN ({sql.marks(len(pks))})", [amount, *pks])
