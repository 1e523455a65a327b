"""The pairs that exports derive are those that the statistics count."""

import random

import polars as pl
import pytest

from analysis import summarise
from study.config.rules import Rules
from study.publish.exports.preferences import as_pairs


def tallies(votes):
    found = summarise(votes, comparisons=[(a, b) for a in "abcdef" for b in "abcdef" if a < b])
    return [(each.wins, each.losses, each.ties, each.both_bad) for each in found.comparisons]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("kind", "column", "values"), [("rank", "rank", [1, 2, 3]), ("choice", "picked", [True, False])]
)
def test_random_trials_with_ties_give_the_same_pairs_both_ways(seed, kind, column, values):
    chance = random.Random(seed)
    size = chance.randint(3, 6)
    rules = Rules(criteria={"best": {"question": "Which?", "kind": kind}}, voting={"methods_per_trial": size})
    rows = [
        {"rater": f"r{trial % 7}", "prompt": f"p{trial % 5}", "trial": trial, "method": method, "image": 0, "place": 1}
        | {column: chance.choice(values)}
        for trial in range(200)
        for method in chance.sample("abcdef", size)
    ]
    votes = pl.DataFrame(rows)
    assert tallies(as_pairs(votes, rules.asked[0], rules)) == tallies(votes)
