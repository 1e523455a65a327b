"""Making new pools out of others: copies, stratified samples and merges."""

import random
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from django.contrib.auth.models import User
from django.db import transaction

from analysis.wording import counted
from study.actions import history, pools
from study.common import bulk
from study.common.progress import chunks
from study.common.validation import unused_name
from study.errors import UserError
from study.inputs import limits
from study.models import Event, Pool, Prompt

if TYPE_CHECKING:
    import numpy as np

BLOCK = 512


@dataclass(slots=True)
class Entry:
    """A prompt without its questions, which are most of a large pool."""

    pk: int
    key: str
    text: str
    category: str
    pool: Pool


class Twin(NamedTuple):
    """Positions in a list of texts: `later` says much the same as `earlier`."""

    earlier: int
    later: int
    similarity: float


def require_free(name: str) -> None:
    if Pool.objects.filter(name=name).exists():
        raise UserError(f"The name “{name}” is taken. Choose another for the new pool.")


def create_pool(name: str, owner: User | None, **credit: str) -> Pool:
    """An empty pool. Unlike an import, it never lands in one that exists, which may be somebody else's."""
    require_free(name)
    return Pool.objects.create(name=pools.check_name(name), owner=owner, **credit)


def free_name(wanted: str) -> str:
    taken = set(Pool.objects.filter(name__startswith=wanted).values_list("name", flat=True))
    return unused_name(wanted, taken)


def copy_pool(pool: Pool, name: str, owner: User | None) -> Pool:
    twin = _derive(name, f"Copied from “{pool}”", _entries(pool), owner, source=pool.credit, licence=pool.licence)
    twin.numbered_by_row = pool.numbered_by_row
    twin.save(update_fields=["numbered_by_row"])
    return twin


def sample(pool: Pool, name: str, size: int, *, equal: bool = False, seed: int = 0, owner: User | None = None) -> Pool:
    """A random subset in which each category keeps its share or, with `equal`, all get as many as they can."""
    prompts = _entries(pool)
    if not 0 < size <= len(prompts):
        raise UserError(f"“{pool}” has {len(prompts):,} prompts, so a sample cannot have {size:,}.")
    strata = defaultdict(list)
    for prompt in prompts:
        strata[prompt.category].append(prompt)
    chance, queue = random.Random(seed), []
    for members in strata.values():
        chance.shuffle(members)
        # Sainte-Laguë's rule: a category's k-th prompt is due when the sample reaches (k + ½) over its weight.
        queue += [((k + 0.5) / (1 if equal else len(members)), chance.random(), p) for k, p in enumerate(members)]
    chosen = {prompt.pk for *_, prompt in sorted(queue, key=lambda entry: entry[:2])[:size]}
    shares = "equal" if equal else "proportional"
    source = f"{size:,} prompts sampled ({shares} by category, seed {seed}) from {pool.credit or pool}"
    text = f"Sampled {counted(size, 'prompt')} from “{pool}”"
    return _derive(name, text, [p for p in prompts if p.pk in chosen], owner, source=source, licence=pool.licence)


def distinct_prompts(sources: Sequence[Pool]) -> list[Entry]:
    """The pools' prompts in order, without those that repeat an earlier one apart from letter case and spacing."""
    first: dict[str, Entry] = {}
    for pool in sources:
        for prompt in _entries(pool):
            first.setdefault(" ".join(unicodedata.normalize("NFKC", prompt.text).casefold().split()), prompt)
    return list(first.values())


def near_duplicates(vectors: "np.ndarray", threshold: float) -> list[Twin]:
    """Each text whose unit vector is that close to an earlier one which is not itself listed, closest first."""
    import numpy as np  # Web processes import this module, and stay smaller without it.

    kept, twins = np.ones(len(vectors), bool), []
    for start in range(0, len(vectors), BLOCK):
        for later, cosines in enumerate(vectors[start : start + BLOCK] @ vectors[: start + BLOCK].T, start):
            rivals = np.where(kept[:later], cosines[:later], -1)
            if later and rivals.max() >= threshold:
                kept[later] = False
                twins.append(Twin(int(rivals.argmax()), later, float(rivals.max())))
    return sorted(twins, key=lambda twin: -twin.similarity)


def merge(sources: Sequence[Pool], name: str, without: Collection[int] = (), owner: User | None = None) -> Pool:
    """The distinct prompts of all the pools, less the row ids in `without`.

    A prompt with no category gets its pool's name. If any two ids clash, every id gets that name in front.
    """
    left_out = set(without)
    prompts = [prompt for prompt in distinct_prompts(sources) if prompt.pk not in left_out]
    if len(prompts) > limits.PROMPTS:
        raise UserError(f"The merged pool would have {len(prompts):,} prompts, above the limit of {limits.PROMPTS:,}.")
    clash = len({prompt.key for prompt in prompts}) < len(prompts)
    for prompt in prompts:
        prompt.category = prompt.category or prompt.pool.name
        prompt.key = f"{prompt.pool}-{prompt.key}" if clash else prompt.key
    if len({prompt.key for prompt in prompts if len(prompt.key) <= limits.LENGTHS["id"]}) < len(prompts):
        raise UserError("The pools' ids clash or grow too long even with the pools' names in front. Shorten them.")
    source = "Merged from: " + "; ".join(pool.credit or pool.name for pool in sources)
    licences = {pool.licence for pool in sources}
    mixed = "; ".join(f"{pool}: {pool.licence or 'not stated'}" for pool in sources)
    dropped = sum(pool.prompts.count() for pool in sources) - len(prompts)
    text = f"Merged {', '.join(f'“{pool}”' for pool in sources)}, leaving out {counted(dropped, 'duplicate')}"
    return _derive(name, text, prompts, owner, source=source, licence=mixed if len(licences) > 1 else licences.pop())


def _entries(pool: Pool) -> list[Entry]:
    return [Entry(*row, pool) for row in pool.prompts.values_list("id", "key", "text", "category")]


@transaction.atomic
def _derive(name: str, how: str, prompts: list[Entry], owner: User | None, **credit: str) -> Pool:
    pool = create_pool(name, owner, **credit)
    history.record(pool, Event.Kind.CREATED, how)
    kept = ["text", "questions", "questions_by", "overrides", "reference_id"]
    for chunk in chunks(enumerate(prompts)):
        stored = Prompt.objects.filter(id__in=[prompt.pk for _, prompt in chunk]).values_list("id", *kept)
        rest = {pk: values for pk, *values in stored}
        rows = ((at, p.key, p.category, *rest[p.pk]) for at, p in chunk if p.pk in rest)
        bulk.insert(Prompt(pool=pool), ["position", "key", "category", *kept], rows)
    return pool
