"""A study's cached results, arranged by criterion for console/parts/results.html."""

from collections import defaultdict
from itertools import combinations, count
from typing import Any

from study.config.rules import Rules
from study.models.imported_votes import OWN

JSON = dict[str, Any]

LISTS = ("comparisons", "means", "differences", "mean_ranks", "picks")


def sections(rules: Rules, found: JSON, progress: JSON) -> list[JSON]:
    """Rows that can show their categories get a `number`, which runs on from one criterion to the next."""
    numbers, coverage, arranged = count(1), _coverage(progress), []
    for asked in rules.asked:
        name = asked.name if rules.criteria else None
        section: JSON = {"asked": asked, "name": name, **_on(name, found)}
        for row in section["comparisons"]:
            row |= {"number": str(next(numbers)), "coverage": coverage.get(frozenset((row["a"], row["b"])))}
        by_category = [mean for mean in found["category_means"] if mean["criterion"] == name]
        for row in section["means"]:
            parts = [mean for mean in by_category if mean["method"] == row["method"]]
            row |= {"number": str(next(numbers)), "categories": parts}
        limits = [abs(limit) for row in section["differences"] for limit in row["ci"] or ()]
        reach = max(limits, default=0) or 1
        sources = [{"source": source["source"], **_on(name, source)} for source in found["sources"]]
        section |= {
            "rankings": [ranking for ranking in found["rankings"] if ranking[0]["criterion"] == name],
            "grades": [
                row for row in section["comparisons"] if row["grades"] and any(g["votes"] for g in row["grades"])
            ],
            "majorities": [row for row in section["comparisons"] if row["majority"] and row["majority"]["items"]],
            "reach": (-reach, reach),
            "sources": sources if any(_has_votes(each) for each in sources if each["source"] != OWN) else [],
        }
        arranged.append(section)
    return arranged


def _on(criterion: str | None, found: JSON) -> JSON:
    return {key: [row for row in found[key] if row["criterion"] == criterion] for key in LISTS}


def _has_votes(part: JSON) -> bool:
    return bool(part["means"]) or any(row["wins"] or row["losses"] or row["ties"] for row in part["comparisons"])


def _coverage(progress: JSON) -> dict[frozenset[str], JSON]:
    """For every two methods, over all the comparisons in which they meet."""
    found: dict[frozenset[str], JSON] = defaultdict(lambda: {"voted": 0, "items": 0, "retired": True})
    for comparison in progress["comparisons"]:
        for pair in combinations(comparison["methods"], 2):
            total = found[frozenset(pair)]
            total["voted"] += comparison["voted"]
            total["items"] += comparison["items"]
            total["retired"] &= comparison["retired"]
    return found
