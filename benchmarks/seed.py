"""A large study of simulated votes, written straight into the database. Call it once Django is set up.

python -m benchmarks.seed --prompts 10000 --methods 10 --votes 1000000    # into DIPTYCH_HOME or DATABASE_URL
"""

import argparse
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from study.models import Study

CATEGORIES = 13
FORTNIGHT_MS = 14 * 24 * 3600 * 1000


def seed(
    prompts: int = 10_000,
    methods: int = 10,
    votes: int = 1_000_000,
    *,
    slug: str = "large",
    votes_per_rater: int = 100,
    image_side: int = 0,
    **rules: Any,
) -> "Study":
    """An open study in which m0 meets each other method, and wins more often the higher the other's number.

    Images are rows without files, unless `image_side` asks for files and renditions of that size. Further keywords
    are the study's Rules.
    """
    from django.db import transaction
    from django.utils import timezone

    from study.actions import deck, studies
    from study.actions import methods as method_actions
    from study.config.rules import Rules
    from study.models import Pool, Study

    with transaction.atomic():
        pool = Pool.objects.create(name=f"{slug}-prompts", source="Simulated")
        study = studies.create_study(slug, pool, Rules(simulated=True, **rules))
        for number in range(methods):
            method_actions.save_method(study, f"m{number}", "import", {})
        method_actions.set_comparisons(study, [("m0", f"m{number}") for number in range(1, methods)])
        outputs = _outputs(study, _prompts(study, prompts), image_side)
        if image_side:
            deck.build(study)
        else:
            _items(study, outputs)
            Study.objects.filter(pk=study.pk).update(canvas=[512, 512], deck_size=study.items.count())
        add_votes(study, votes, votes_per_rater)
        Study.objects.filter(pk=study.pk).update(state="open", opened_at=timezone.now())
    study.refresh_from_db()
    return study


def _insert(model: str, columns: str, rows: Iterable[Sequence[Any]], **same: Any) -> None:
    from django.apps import apps
    from django.db import connection

    from study.common import bulk

    like = apps.get_model("study", model)(**same)
    bulk.insert(like, columns.split(), rows)
    if connection.vendor == "postgresql":
        connection.cursor().execute(f"ANALYZE {like._meta.db_table}")


def _prompts(study: "Study", count: int) -> list[int]:
    text = "a simulated scene, number {}, with a red cube beside a blue ball on a wooden table"
    rows = ((f"p{n}", n, text.format(n), f"c{n % CATEGORIES}") for n in range(count))
    _insert("Prompt", "key position text category", rows, pool=study.pool)
    return list(study.pool.prompts.values_list("id", flat=True))


def _outputs(study: "Study", prompts: list[int], side: int) -> dict[tuple[int, int], tuple[int, str]]:
    """The image id and pixel hash for each (method id, prompt id)."""
    from study.actions import candidates, images
    from study.common.hashing import digest
    from study.common.parallel import in_threads
    from study.media.originals import Original, store_picture

    slots = [(method, prompt) for method in study.methods.values_list("id", flat=True) for prompt in prompts]
    if side:
        made = list(in_threads(lambda n: store_picture(_picture(n, side)), range(len(slots))))
    else:
        shape = {"extension": "png", "width": 512, "height": 512, "size": 400_000, "blank": False}
        made = [Original(sha256=name, pixels=name, **shape) for name in (digest(study.slug, slot) for slot in slots)]
    ids = images.register(made)
    stored = candidates.register({digest("import", name): (pk, {"kind": "import"}) for name, pk in ids.items()})
    held = {slot: stored[digest("import", image.sha256)] for slot, image in zip(slots, made, strict=True)}
    _insert("Draw", "method_id prompt_id index candidate_id", ((*slot, 0, s.candidate) for slot, s in held.items()))
    _insert("Output", "method_id prompt_id candidate_id image_id", ((*slot, *s) for slot, s in held.items()))
    return {slot: (ids[image.sha256], image.pixels) for slot, image in zip(slots, made, strict=True)}


def _picture(number: int, side: int) -> Any:
    """Smooth noise, which compresses about as well as a generated picture."""
    from PIL import Image

    noise = np.random.default_rng(number).integers(0, 256, (max(2, side // 16),) * 2 + (3,), np.uint8)
    return Image.fromarray(noise).resize((side, side), Image.Resampling.BICUBIC)


def _items(study: "Study", outputs: dict[tuple[int, int], tuple[int, str]]) -> None:
    from study.common.hashing import fingerprint_of

    prompts, arms = sorted({prompt for _, prompt in outputs}), study.arms("id")
    orders = iter(np.random.default_rng(0).integers(0, 2**31, len(outputs)).tolist())
    items = (
        (comparison, prompt, fingerprint_of(prompt, *(outputs[method, prompt][1] for method in methods)), next(orders))
        for comparison, methods in arms.items()
        for prompt in prompts
    )
    _insert(
        "Item", "comparison_id prompt_id fingerprint order", items, study=study, status="live", width=512, height=512
    )
    slots = (
        (item, slot, method, outputs[method, prompt][0])
        for item, comparison, prompt in study.items.values_list("id", "comparison", "prompt")
        for slot, method in enumerate(arms[comparison])
    )
    _insert("Slot", "item_id slot method_id image_id", slots)


def add_votes(study: "Study", count: int, per_rater: int) -> None:
    """Raters take consecutive runs of one shuffled deck, so nobody sees a pair twice and pairs are dealt evenly."""
    from django.db.models import Count, OuterRef, Subquery, Sum
    from django.utils import timezone

    from study.models import Item, Rater, Trial
    from study.models.voting import now_ms

    chance = np.random.default_rng(1)
    deck = chance.permutation(
        np.array(study.items.order_by("id").values_list("id", "fingerprint", "comparison__position"))
    )
    per_rater = min(per_rater, len(deck))
    consent, now = study.consents.latest(), timezone.now()
    terms = {"quota": per_rater, "panel": None}
    new = [
        Rater(study=study, consent=consent, terms=terms, ending="complete", finished_at=now)
        for _ in range(-(-count // per_rater))
    ]
    raters = np.array([rater.pk for rater in Rater.objects.bulk_create(new, batch_size=1000)], dtype=np.int64)
    number = np.arange(count)
    item, fingerprint, rival = deck[number % len(deck)].T
    lead = 0.15 * (rival + 1) + chance.normal(0, 0.3, len(raters))[number // per_rater]
    a_wins, flipped = chance.random(count) < 1 / (1 + np.exp(-lead)), chance.random(count) < 0.5
    columns = {
        "rater_id": raters[number // per_rater],
        "item_id": item,
        "ticket": number,
        "fingerprint": fingerprint,
        "position": number % per_rater,
        "layout": np.where(flipped, "10", "01"),
        "held": np.ones(count, bool),
        "answers": np.where(a_wins == flipped, "[1]", "[0]"),
        "answered_at": now_ms() - FORTNIGHT_MS + number * FORTNIGHT_MS // max(count, 1),
        "response_ms": chance.lognormal(8, 0.5, count).astype(int),
    }
    for start in range(0, count, 100_000):
        piece = (column[start : start + 100_000].tolist() for column in columns.values())
        _insert("Trial", " ".join(columns), zip(*piece, strict=True), state="answered")
    dealt = Trial.objects.filter(item=OuterRef("pk")).values("item").annotate(n=Count("id")).values("n")
    study.items.filter(id__in=Trial.objects.values("item")).update(dealt=Subquery(dealt))
    total = Item.objects.filter(comparison=OuterRef("pk")).values("comparison").annotate(n=Sum("dealt")).values("n")
    study.comparisons.update(dealt=Subquery(total))


def add_scores(study: "Study") -> None:
    """A made-up TIFA score for every output."""
    from study.models import Output

    details = {"answers": [{"question": "is there a boat?", "element_type": "object", "correct": True}] * 7}
    outputs = Output.objects.filter(method__study=study).values_list("prompt", "image").distinct()
    rows = ((prompt, image, image % 8 / 7) for prompt, image in outputs)
    same = {"scorer": "tifa", "variant": study.variant("tifa"), "details": details, "provenance": {}}
    _insert("Score", "prompt_id image_id value", rows, **same)


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a large study of simulated votes into the database.")
    sizes = {"prompts": 10_000, "methods": 10, "votes": 1_000_000, "votes-per-rater": 100, "image-side": 0}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--slug", default="large")
    arguments = parser.parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "study.settings"
    from study.cli.shell import connect

    connect()
    seed(**vars(arguments))


if __name__ == "__main__":
    main()
