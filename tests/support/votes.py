"""Simulated votes for the tests of the statistics."""

import numpy as np
import polars as pl

# Table 3 of Karthik et al. 2023 (arXiv:2305.13308) gives only the last column. Its votes are not public, so the counts
# are reconstructed: one of many sets that round to those figures and add up to its 5,093 votes.
PUBLISHED = [
    ("TIFASelect 1.4", "CD 1.4", 353, 156, "126.3"),
    ("TIFASelect 1.4", "StrD 1.4", 324, 161, "101.24"),
    ("TIFASelect 1.4", "A&E++ 1.4", 311, 196, "58.7"),
    ("RewardSelect 1.4", "CD 1.4", 388, 126, "207.9"),
    ("RewardSelect 1.4", "StrD 1.4", 404, 134, "201.5"),
    ("RewardSelect 1.4", "A&E++ 1.4", 343, 152, "125.7"),
    ("RewardSelect 1.4", "TIFASelect 1.4", 324, 211, "53.6"),
    ("TIFASelect 2.1", "A&E++ 2.1", 289, 236, "22.5"),
    ("RewardSelect 2.1", "A&E++ 2.1", 343, 186, "84.4"),
    ("RewardSelect 2.1", "TIFASelect 2.1", 271, 185, "46.5"),
]


def with_counts(counts, raters=68, prompts=1011, seed=0):
    """Votes with exactly these (a, b, wins, losses), and random raters, prompts, sides and order."""
    rng = np.random.default_rng(seed)
    rows = []
    for a, b, wins, losses, *_ in counts:
        for winner, loser in [(a, b)] * wins + [(b, a)] * losses:
            sides = (winner, loser, "left") if rng.random() < 0.5 else (loser, winner, "right")
            rows.append((f"r{rng.integers(raters)}", f"p{rng.integers(prompts)}", *sides))
    frame = pl.DataFrame(rows, schema=["rater", "prompt", "left", "right", "choice"], orient="row")
    return frame[rng.permutation(len(rows))]


def tournament(votes=600, methods="abcd", raters=12, prompts=15, ties=0.15, seed=0):
    """Votes among all pairs, with uneven raters whose tastes differ, and prompts that favour some methods."""
    rng = np.random.default_rng(seed)
    size = len(methods)
    rater, prompt = rng.choice(raters, votes, p=rng.dirichlet(np.ones(raters))), rng.integers(prompts, size=votes)
    left = rng.integers(size, size=votes)
    right = (left + rng.integers(1, size, votes)) % size
    taste, fit = rng.normal(0, 0.4, (raters, size)), rng.normal(np.linspace(0.6, -0.6, size), 0.8, (prompts, size))
    gap = taste[rater, left] - taste[rater, right] + fit[prompt, left] - fit[prompt, right]
    choice = np.where(rng.logistic(gap) > 0, "left", "right")
    choice = np.where(rng.random(votes) < ties, rng.choice(["tie", "both_bad"], votes), choice)
    names = np.array(list(methods))
    columns = {"rater": rater, "prompt": prompt, "left": names[left], "right": names[right], "choice": choice}
    return pl.DataFrame(columns | {"category": np.array(["colour", "count", "place"])[prompt % 3]})


def rows(*votes):
    """A table from strings such as "r1 p1 a b left"."""
    columns = ["rater", "prompt", "left", "right", "choice"]
    return pl.DataFrame([vote.split() for vote in votes], schema=dict.fromkeys(columns, pl.String), orient="row")


def crossed(raters, prompts, choice):
    """Every rater's vote on every prompt, with `a` on the left. `choice` gives it from their two numbers."""
    return rows(*(f"r{r} p{p} a b {choice(r, p)}" for r in range(raters) for p in range(prompts)))
