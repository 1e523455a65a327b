"""TIFA accuracy by type of question. Importing this module does not import torch."""

from collections import defaultdict
from collections.abc import Iterable

from generation.contract import JSON


def accuracy_by_type(details: Iterable[JSON]) -> dict[str, dict[str, int]]:
    """Count correct answers per element type over the details of TIFA scores.

    As in TIFA, questions are pooled, so a prompt with more questions of a type weighs more.
    """
    counts: dict[str, dict[str, int]] = defaultdict(lambda: {"correct": 0, "total": 0})
    for image in details:
        for answer in image["answers"]:
            count = counts[answer["element_type"]]
            count["correct"] += answer["correct"]
            count["total"] += 1
    return dict(sorted(counts.items()))
