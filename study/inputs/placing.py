"""Where a file's prompts go in a pool that has some already. A prompt is known by its text before its id."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence

from study.inputs.rows import PromptRow


def appended_ids(rows: Sequence[PromptRow], pool: Mapping[str, str]) -> list[str]:
    """The id of each row once it is added to `pool` (id to text). Rows that had none count on from the pool's last."""
    if not all(row.by_row for row in rows):
        return [row.id for row in rows]
    by_text = _by_text(pool)
    last = max((int(key) for key in pool if key.isdecimal()), default=0)
    ids = []
    for row in rows:
        if by_text[row.text]:
            ids.append(by_text[row.text].popleft())
        else:
            last += 1
            ids.append(str(last))
    return ids


def renumbered(rows: Sequence[PromptRow], pool: Mapping[str, str]) -> dict[str, str]:
    """The new id, by the old, of each prompt of `pool` whose text the rows have under another id."""
    staying = {row.id for row in rows if pool.get(row.id) == row.text}
    by_text = _by_text({key: text for key, text in pool.items() if key not in staying})
    return {by_text[row.text].popleft(): row.id for row in rows if row.id not in staying and by_text[row.text]}


def removed(rows: Sequence[PromptRow], pool: Mapping[str, str], moves: Mapping[str, str]) -> set[str]:
    """What does not move stays only under an id that the rows have and that no moving prompt takes."""
    return pool.keys() - moves.keys() - ({row.id for row in rows} - set(moves.values()))


def _by_text(pool: Mapping[str, str]) -> dict[str, deque[str]]:
    ids: dict[str, deque[str]] = defaultdict(deque)
    for key, text in pool.items():
        ids[text].append(key)
    return ids
