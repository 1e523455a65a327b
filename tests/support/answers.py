"""Simulated ratings, rankings, picks and graded votes for the tests of the statistics."""

import numpy as np
import polars as pl

from analysis.simulation import Population
from tests.support.votes import tournament

PEOPLE = Population()


def _named(rater, prompt, method, methods):
    return {
        "rater": [f"r{each}" for each in rater],
        "prompt": [f"p{each}" for each in prompt],
        "method": np.array(list(methods))[method],
        "category": np.array(["colour", "count", "place"])[prompt % 3],
    }


def ratings(votes=1200, methods="abc", raters=40, prompts=60, labels=5, seed=0):
    """Earlier methods are better."""
    rng = np.random.default_rng(seed)
    rater, prompt, method = (rng.integers(size, size=votes) for size in (raters, prompts, len(methods)))
    rating = PEOPLE.ratings(rng, np.linspace(1.2, -1.2, len(methods)), method, rater, prompt, labels)
    return pl.DataFrame(_named(rater, prompt, method, methods) | {"rating": rating, "rating_max": labels})


def rankings(trials=300, methods="abcd", shown=4, raters=40, prompts=60, seed=0):
    """Earlier methods are better."""
    rng = np.random.default_rng(seed)
    rater, prompt = (rng.integers(size, size=trials) for size in (raters, prompts))
    method = rng.permuted(np.tile(np.arange(len(methods)), (trials, 1)), axis=1)[:, :shown]
    worth = PEOPLE.worths(rng, np.linspace(1, -1, len(methods)), method, rater, prompt)
    return pl.DataFrame(
        _named(rater.repeat(shown), prompt.repeat(shown), method.ravel(), methods)
        | {
            "rank": (-worth).argsort().argsort().ravel() + 1,
            "trial": np.arange(trials).repeat(shown),
            "place": np.tile(np.arange(shown) + 1, trials),
        }
    )


def picks(*arguments, **keywords):
    return rankings(*arguments, **keywords).with_columns(picked=pl.col("rank") == 1).drop("rank")


def graded(*arguments, seed=0, **keywords):
    votes = tournament(*arguments, seed=seed, **keywords)
    margin = pl.Series(np.random.default_rng(seed).integers(1, 3, votes.height))
    return votes.with_columns(margin=pl.when(pl.col("choice").is_in(["left", "right"])).then(margin))


def marked(column, *trials):
    """A table from strings such as "r1 p1 a=1 b=2 c=2", each of which is a trial."""
    rows = [
        (*trial.split()[:2], number, mark.split("=")[0], int(mark.split("=")[1]))
        for number, trial in enumerate(trials)
        for mark in trial.split()[2:]
    ]
    table = pl.DataFrame(rows, schema=["rater", "prompt", "trial", "method", column], orient="row")
    return table.cast({"picked": pl.Boolean}) if column == "picked" else table
