"""The part of benchmarks.coverage on graded votes, rankings, picks, ratings, several samples and majorities.

Many simulated studies share one table, each with methods of its own, and go through `analysis.summarise`. The truth is
the plain average of one very large study in which every trial has a new rater and a new prompt.
"""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import analysis
from analysis.ranking import MAX_HALF_WIDTH
from analysis.simulation import Population
from benchmarks.shapes import SHAPES, Shape

STRENGTHS = np.array([0.9, 0.3, -0.3, -0.9])
SAMPLES, RATERS_PER_ITEM = 4, 3
TRUTH_TRIALS, ROWS_PER_BATCH, MOST_TRIALS = 300_000, 400_000, 1200
# A study of four methods gives at least four intervals of each measure, so fewer studies will do.
INTERVALS_PER_STUDY = {"rank": 4, "pick": 4, "scale": 4, "yes-or-no": 4}
WATCHED = Shape(1000, 50, 200, Population())
LOOKS = (0.1, 0.2, 0.35, 0.5, 0.75, 1)

Estimate = tuple[
    str, Any, Any, tuple[float, float]
]  # What is measured, in which study, of which methods, and its interval.


def _trials(rng: np.random.Generator, shape: Shape, studies: int) -> tuple[np.ndarray, ...]:
    """Each trial's study, rater and prompt. No two studies share a rater or a prompt, and raters come in turn."""
    study = np.repeat(np.arange(studies), shape.votes)
    if shape.raters == 0:
        return study, np.arange(len(study)), np.arange(len(study))
    rater = shape.people.raters(rng, studies, shape.votes, shape.raters)
    return study, rater, study * shape.prompts + rng.integers(shape.prompts, size=len(study))


def _table(shape: Shape, rater: np.ndarray, prompt: np.ndarray, **columns: Any) -> pl.DataFrame:
    """Studies may share the names of raters and prompts, since they share no method."""
    names = {"rater": rater % max(shape.raters, 1), "prompt": prompt % max(shape.prompts, 1)}
    return pl.DataFrame(names | columns)


def _two(shape: Shape, study: np.ndarray, rater: np.ndarray, prompt: np.ndarray, lead: np.ndarray) -> pl.DataFrame:
    choice = pl.Series(["right", "tie", "left"], dtype=pl.Categorical).gather(np.sign(lead).astype(int) + 1)
    return _table(shape, rater, prompt, left=4 * study, right=4 * study + 1, choice=choice)


def _lead(rng: np.random.Generator, people: Population, study: np.ndarray, *clusters: np.ndarray) -> np.ndarray:
    method = 4 * study[:, None] + np.arange(2)
    return -np.diff(people.worths(rng, np.tile(STRENGTHS, study[-1] + 1), method, *clusters))[:, 0]


def graded(rng: np.random.Generator, shape: Shape, studies: int) -> pl.DataFrame:
    """Raters differ in how readily they say “much better”."""
    study, rater, prompt = _trials(rng, shape, studies)
    lead = _lead(rng, shape.people, study, rater, prompt) * rng.lognormal(0, 0.3, rater.max() + 1)[rater]
    margin = np.digitize(np.abs(lead), [0.6, 2.5])
    return _two(shape, study, rater, prompt, lead * margin).with_columns(margin=margin)


def samples(rng: np.random.Generator, shape: Shape, studies: int) -> pl.DataFrame:
    """Each sample has luck of its own, on top of its prompt's."""
    study, rater, prompt = _trials(rng, shape, studies)
    sample = rng.integers(SAMPLES, size=len(study))
    luck = rng.normal(0, 1, (prompt.max() + 1, SAMPLES))[prompt, sample]
    lead = _lead(rng, shape.people, study, rater, prompt) + luck
    return _two(shape, study, rater, prompt, lead).with_columns(sample=sample)


def majority(rng: np.random.Generator, shape: Shape, studies: int) -> pl.DataFrame:
    """Three different raters vote on each item. Where the prompts are few, each has several samples."""
    items = shape.votes // RATERS_PER_ITEM
    study, item = np.divmod(np.arange(studies * items).repeat(RATERS_PER_ITEM), items)
    rater, prompt, sample = np.arange(len(study)), item, item * 0
    if shape.raters:
        activity = rng.normal(0, shape.people.activity_sd, (studies, 1, shape.raters))
        eager = -activity - rng.gumbel(size=(studies, items, shape.raters))
        rater = study * shape.raters + eager.argpartition(RATERS_PER_ITEM - 1)[..., :RATERS_PER_ITEM].ravel()
        sample, prompt = np.divmod(item, shape.prompts)
        prompt = study * shape.prompts + prompt
    lead = _lead(rng, shape.people, study, rater, prompt)
    return _two(shape, study, rater, prompt, lead).with_columns(sample=sample)


def several(rng: np.random.Generator, shape: Shape, studies: int, noise: float = 1, shown: int = 4) -> pl.DataFrame:
    """Rankings of so many of four methods, in places drawn afresh."""
    study, rater, prompt = _trials(rng, shape, studies)
    method = 4 * study[:, None] + rng.permuted(np.tile(np.arange(4), (len(study), 1)), axis=1)[:, :shown]
    worth = shape.people.worths(rng, np.tile(STRENGTHS, studies), method, rater, prompt, noise)
    rank, trial = (-worth).argsort().argsort().ravel() + 1, np.arange(len(study)).repeat(shown)
    return _table(shape, rater[trial], prompt[trial], method=method.ravel(), rank=rank, trial=trial)


def picked(rng: np.random.Generator, shape: Shape, studies: int) -> pl.DataFrame:
    return several(rng, shape, studies).with_columns(picked=pl.col("rank") == 1).drop("rank")


def rated(rng: np.random.Generator, shape: Shape, studies: int, labels: int = 5) -> pl.DataFrame:
    """Four methods, whose ratings lean towards the top of the scale."""
    study, rater, prompt = _trials(rng, replace(shape, votes=2 * shape.votes), studies)
    method = 4 * study + rng.integers(4, size=len(study))
    strength = np.tile(STRENGTHS + (0 if shape.people.leniency_sd == 0 else 1.5), studies)
    rating = shape.people.ratings(rng, strength, method, rater, prompt, labels)
    return _table(shape, rater, prompt, method=method, rating=rating, rating_max=labels)


KINDS: dict[str, Callable[..., pl.DataFrame]] = {
    "graded": graded,
    "rank": several,
    "pick": picked,
    "scale": rated,
    "yes-or-no": partial(rated, labels=2),
    "samples": samples,
    "majority": majority,
}


def _scores(rates: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The Bradley-Terry scores that fit these shares of all votes best, by Zermelo's iteration."""
    strength = np.ones(len(rates))
    for _ in range(3000):
        strength = (weights * rates).sum(axis=1) / (weights / np.add.outer(strength, strength)).sum(axis=1)
    return np.log(strength) - np.log(strength).mean()


def truths(table: pl.DataFrame) -> dict[tuple[str, Any], float]:
    """By plain arithmetic, from one study."""
    if "choice" in table:
        won, lost = (table["choice"].eq(side).to_numpy() for side in ("left", "right"))
        found = {("win rate", (0, 1)): (1 + won.mean() - lost.mean()) / 2}
        found["majority", (0, 1)] = (won.reshape(-1, RATERS_PER_ITEM).mean(axis=1) > 0.5).mean()
        if "margin" in table:
            grade = 2 + table["margin"].to_numpy() * (lost.astype(int) - won)
            found |= {("shares", at): np.mean(grade == at) for at in range(5)}
        return found
    column = next(name for name in ("rating", "rank", "picked") if name in table)
    means = table.group_by("method").agg(pl.col(column).mean()).sort("method")[column].to_numpy()
    found = {("mean", method): mean for method, mean in enumerate(means)}
    if column == "rating":
        return found | {("difference", (a, b)): means[a] - means[b] for a in range(4) for b in range(4)}
    merit = np.full((table["trial"].n_unique(), 4), np.nan)
    merit[table["trial"], table["method"]] = table["picked"].cast(float) if column == "picked" else -table["rank"]
    wins = (merit[:, :, None] > merit[:, None, :]).sum(axis=0)
    rates = wins / np.maximum(wins + wins.T, 1)
    found |= {("win rate", (a, b)): rates[a, b] for a in range(4) for b in range(4)}
    return found | {("score", method): score for method, score in enumerate(_scores(rates, wins + wins.T))}


def estimates(summary: analysis.Summary) -> Iterator[Estimate]:
    """Each method is known by its study, and its place within that."""
    for each in summary.comparisons:
        study, pair = int(each.a) // 4, (int(each.a) % 4, int(each.b) % 4)
        if each.majority:
            yield "majority", study, pair, each.majority.ci
        else:
            yield "win rate", study, pair, each.overall_ci or (0, 1)
        for at, share in enumerate(each.grades or ()):
            yield "shares", study, at, share.ci
    for gap in summary.differences:
        yield "difference", gap.criterion, (int(gap.a), int(gap.b)), gap.ci
    for mean in summary.means:
        yield "mean", mean.criterion, int(mean.method), mean.ci
    for place in (*summary.mean_ranks, *summary.picks):
        yield "mean", *divmod(int(place.method), 4), place.ci
    for group in summary.rankings if summary.mean_ranks or summary.picks else ():
        for standing in group.standings:
            yield "score", *divmod(int(standing.method), 4), standing.ci or (-MAX_HALF_WIDTH, MAX_HALF_WIDTH)


def summarised(table: pl.DataFrame, studies: int, **design: Any) -> analysis.Summary:
    size = 2 if "choice" in table else 4
    pairs = [(str(4 * s + a), str(4 * s + b)) for s in range(studies) for a in range(size) for b in range(a + 1, size)]
    if "rating" in table:
        # Ratings compare every two methods in a table, so each study is a criterion of its own.
        pairs = []
        table = table.with_columns(criterion=pl.col("method") // 4, method=pl.col("method") % 4)
    return analysis.summarise(table, comparisons=pairs, **design)


def population(simulate: Callable[..., pl.DataFrame], people: Population, rng: np.random.Generator) -> dict[Any, float]:
    return truths(simulate(rng, Shape(TRUTH_TRIALS, 0, 0, people), 1))


def _held_at_every_look(kind: str, studies: int, rng: np.random.Generator) -> dict[str, list[tuple[bool, float]]]:
    """Whether each interval held at all looks, and its last width. Sizes were planned, and raters come in turn."""
    truth, table = population(KINDS[kind], WATCHED.people, rng), KINDS[kind](rng, WATCHED, studies)
    rows = table.height // studies
    planned = rows if "rating" in table else WATCHED.votes * studies
    found: dict[str, dict[Any, tuple[bool, float]]] = defaultdict(dict)
    for look in LOOKS:
        seen = table.filter(pl.int_range(pl.len()) % rows < round(look * rows))
        for measure, study, key, (low, high) in estimates(summarised(seen, studies, live=True, planned_votes=planned)):
            which = study, frozenset(key) if isinstance(key, tuple) else key
            before, _ = found[measure].get(which, (True, 0))
            found[measure][which] = before and low <= truth[measure, key] <= high, high - low
    return {measure: list(each.values()) for measure, each in found.items()}


def coverage(kind: str, shapes: dict[str, Shape], intervals: int, seed: int) -> dict[str, dict[str, dict[str, float]]]:
    """For each measure and shape, how often about so many intervals held the truth, and their mean width."""
    rng, simulate = np.random.default_rng([seed, zlib.crc32(kind.encode())]), KINDS[kind]
    studies, judged = max(intervals // INTERVALS_PER_STUDY.get(kind, 1), 1), defaultdict(list)
    known: dict[Population, dict[Any, float]] = {}
    for name, given in shapes.items():
        shape, people = replace(given, votes=min(given.votes, MOST_TRIALS)), replace(given.people, activity_sd=0)
        truth = known[people] = known.get(people) or population(simulate, people, rng)
        for batch in np.array_split(np.arange(studies), -(-studies * shape.votes * 4 // ROWS_PER_BATCH)):
            summary = summarised(simulate(rng, shape, len(batch)), len(batch), majority=kind == "majority")
            for measure, _, key, (low, high) in estimates(summary):
                judged[measure, name].append((low <= truth[measure, key] <= high, high - low))
    if kind not in ("samples", "majority") and SHAPES.keys() <= shapes.keys():
        for measure, each in _held_at_every_look(kind, max(studies // 4, 1), rng).items():
            judged[measure, "at every look"] = each
    found: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    for (measure, name), each in judged.items():
        covered, width = np.mean(each, axis=0).round(3).tolist()
        found[measure][name] = {"coverage": covered, "width": width}
    return found
