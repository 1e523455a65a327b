"""Bradley-Terry (1952) scores, with intervals clustered by rater and prompt. A tie is half a win for each side."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.sparse import csgraph

from analysis.answers import encode_answers
from analysis.boundary import Boundary
from analysis.intervals import cr2_terms, degrees_of_freedom, unseen_dependence, unseen_raters
from analysis.votes import TIE, Votes, densify
from analysis.wording import listed

ELO_CENTRE, ELO_PER_SCORE = 1000, 400 / math.log(10)
MAX_HALF_WIDTH = 10  # Odds of 22,000 to 1 either way: an interval that wide says nothing, and ruins a figure.
MAX_GROUP = 1000  # The fit inverts a matrix with a row and a column per method.
# A cluster with less leverage than this changes no half-width by more than about a thousandth when it goes uncorrected.
NEGLIGIBLE_LEVERAGE = 1e-3
BLOCK = 500_000  # The most numbers in one temporary array.
THREADED_VOTES = 100_000  # With fewer, the time goes to Python, which runs one thread at a time.
POINTS = np.array([1, 0, 0.5, 0.5])


@dataclass(frozen=True)
class Standing:
    """A method's log-strength, centred on zero within its group, and the same on the Elo scale."""

    method: str
    votes: int
    score: float | None = None
    ci: tuple[float, float] | None = None
    elo: float | None = None
    elo_ci: tuple[float, float] | None = None


@dataclass(frozen=True)
class Ranking:
    """One connected group of methods, best first. `note` says why scores or intervals are missing."""

    standings: list[Standing]
    note: str | None = None
    criterion: str | None = None


@dataclass(frozen=True)
class _Group:
    """The votes of one connected group. `first` and `second` are per pair; the other arrays are per vote."""

    methods: list[str]
    first: np.ndarray
    second: np.ndarray
    pair: np.ndarray
    outcome: np.ndarray
    clusters: tuple[np.ndarray, ...]

    def per_method(self, for_first: np.ndarray, for_second: np.ndarray) -> np.ndarray:
        size = len(self.methods)
        return np.bincount(self.first, for_first, size) + np.bincount(self.second, for_second, size)

    def laplacian(self, weights: np.ndarray) -> np.ndarray:
        """The sum over pairs of `weight·xxᵀ`, where `x` is +1 for the first method and -1 for the second."""
        matrix = np.diag(self.per_method(weights, weights))
        matrix[self.first, self.second] = matrix[self.second, self.first] = -weights
        return matrix

    def covariance(self, information: np.ndarray) -> np.ndarray:
        """The pseudo-inverse of the information matrix."""
        matrix, size = self.laplacian(information), len(self.methods)
        shift = matrix.trace() / size**2
        return np.linalg.inv(matrix + shift) - 1 / (shift * size**2)

    @cached_property
    def design(self) -> sparse.csr_array:
        """Each pair's `x`, as a row."""
        pairs, sides = len(self.first), np.c_[self.first, self.second].ravel()
        return sparse.csr_array((np.tile([1.0, -1.0], pairs), sides, 2 * np.arange(pairs + 1, dtype=np.int32)))


def _fit(group: _Group, n: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Maximise the likelihood by Newton's method, halving any step that overshoots."""

    def loss(scores: np.ndarray) -> float:
        gap = scores[group.first] - scores[group.second]
        return float(np.sum(points * np.logaddexp(0, -gap) + (n - points) * np.logaddexp(0, gap)))

    scores = np.zeros(len(group.methods))
    for _ in range(200):
        chance = special.expit(scores[group.first] - scores[group.second])
        surplus = points - n * chance
        step = group.covariance(n * chance * (1 - chance)) @ group.per_method(surplus, -surplus)
        if np.abs(step).max() < 1e-7:
            return scores + step
        ceiling = loss(scores) * (1 + 1e-12)
        while loss(scores + step) > ceiling:
            step /= 2
        scores = scores + step
    raise ArithmeticError("The Bradley-Terry fit did not converge.")


def _by_cluster(group: _Group, cluster: np.ndarray, chosen: np.ndarray, values: np.ndarray) -> sparse.csr_array:
    """The votes' values with a row for each chosen cluster and a column for each pair, and repeats not yet added up."""
    rows = np.flatnonzero(chosen[cluster])
    place = (np.cumsum(chosen, dtype=np.int32) - 1)[cluster[rows]]
    # Turning a column per vote into rows is a counting sort, which is several times faster than argsort.
    layout = values[rows], place, np.arange(len(rows) + 1, dtype=np.int32)
    votes = sparse.csc_array(layout, (np.count_nonzero(chosen), len(rows))).tocsr()
    return sparse.csr_array(
        (votes.data, group.pair[rows][votes.indices], votes.indptr), (votes.shape[0], len(group.first))
    )


class _OneWay(NamedTuple):
    """Per method, under one clustering. `concentration` is the sum of the clusters' squared weights."""

    variance: np.ndarray
    df: np.ndarray
    concentration: np.ndarray


@np.errstate(divide="ignore", invalid="ignore")
def _one_way(
    group: _Group, cluster: np.ndarray, residual: np.ndarray, spread: np.ndarray, covariance: np.ndarray
) -> _OneWay:
    """Each score's CR2 variance and degrees of freedom under one clustering. `spread` is q(1 - q), per pair."""
    first, second, pair, size = group.first, group.second, group.pair, len(group.methods)
    leverage = spread * (covariance[first, first] + covariance[second, second] - 2 * covariance[first, second])
    heavy = np.bincount(cluster, leverage[pair]) > NEGLIGIBLE_LEVERAGE
    lone = ~heavy & (np.bincount(cluster) == 1)
    # Clusters that need no correction go through the plain sandwich, and those of one vote pair by pair.
    meat = group.laplacian(np.bincount(pair, residual**2 * lone[cluster]))
    light = ~heavy & ~lone
    if light.any():
        gradients = _by_cluster(group, cluster, light, residual) @ group.design
        meat += gradients.T @ gradients
    sums = np.zeros((4, size))
    sums[0] = np.sum(covariance * (meat @ covariance), axis=0)

    counts = _by_cluster(group, cluster, heavy, residual)
    gradients = counts @ group.design
    counts.data[:] = 1
    width = max(1, BLOCK // max(counts.shape))
    for start in range(0, size if heavy.any() else 0, width):
        columns = slice(start, start + width)
        block = np.ascontiguousarray(covariance[:, columns])
        weight = counts @ ((group.design @ block) ** 2 * spread[:, None] / covariance.diagonal()[columns])
        weight[weight > 1 - 1e-9] = np.nan  # One cluster holds all that is known of this score.
        sums[:, columns] += [term.sum(axis=0) for term in cr2_terms(gradients @ block, weight)]
    return _OneWay(sums[0], degrees_of_freedom(*sums[1:]), sums[1])


def _half_widths(group: _Group, scores: np.ndarray, n: np.ndarray, boundary: Boundary, ordered: bool) -> np.ndarray:
    """`ordered` says that the votes come from trials of several images."""
    chance = special.expit(scores[group.first] - scores[group.second])
    spread = chance * (1 - chance)
    covariance = group.covariance(n * spread)
    residual = POINTS[group.outcome] - chance[group.pair]
    with ThreadPoolExecutor(2 if len(residual) > THREADED_VOTES else 1) as pool:
        ways = pool.map(lambda cluster: _one_way(group, cluster, residual, spread, covariance), group.clusters)
        by_rater, by_prompt, by_cell = ways
    variance = np.maximum(by_rater.variance + by_prompt.variance - by_cell.variance, 0)
    votes = group.per_method(n, n)
    clustered = boundary.critical(votes, np.minimum(by_rater.df, by_prompt.df)) * np.sqrt(variance)
    # Ties vary less than the model's wins and losses, so the floor for independent votes shrinks with them.
    decisive = np.bincount(group.pair, group.outcome < TIE, len(n))
    dispersion = (group.per_method(decisive, decisive) + 1) / (votes + 1)
    z, error = boundary.critical(votes), np.sqrt(covariance.diagonal() * dispersion)

    # A score's minority is that of its pairs, each weighted by what it adds to the score's variance.
    weighted = group.laplacian(n * spread * np.minimum(chance, 1 - chance))
    minority = np.sum(covariance * (weighted @ covariance), axis=0) / covariance.diagonal()
    raters = int(group.clusters[0].max()) + 1
    least = 1 / votes + unseen_dependence(minority, by_prompt.concentration, by_rater.concentration, raters, votes)
    # In log-odds Wilson's interval is Wald's times asinh(x)/x, so two methods get the floor that their win rate has.
    x = z * np.sqrt(least / (4 * minority * (1 - minority)))
    doubted = z * error * np.sqrt(least * votes) * np.arcsinh(x) / x
    if ordered:
        # A rater who orders the images the other way round upsets every pair at once, which shrinks all the scores.
        unseen = unseen_raters(minority, by_rater.concentration, raters, votes)
        turned = min(np.fmax(z**2 * np.sqrt(unseen * by_rater.concentration), 0).max(), 0.5)
        if turned:
            shrunk = _fit(group, n, n * (chance + turned * (1 - 2 * chance)))
            doubted = np.maximum(doubted, np.abs(scores - shrunk))
    return np.maximum(clustered, np.maximum(z * error, doubted))


def _obstacle(group: _Group, n: np.ndarray, points: np.ndarray) -> str | None:
    """Why the group cannot be scored. Scores are finite if and only if wins link its methods both ways (Ford 1957)."""
    size = len(group.methods)
    if size > MAX_GROUP:
        return f"{listed(group.methods)} are not ranked: a group may hold at most {MAX_GROUP:,} methods."
    if ((points > 0) & (points < n)).all():
        return None
    winner = np.r_[group.first[points > 0], group.second[points < n]]
    loser = np.r_[group.second[points > 0], group.first[points < n]]
    graph = sparse.csr_array((np.ones(len(winner)), (winner, loser)), (size, size))
    parts, part = csgraph.connected_components(graph, connection="strong")
    if parts == 1:
        return None
    unbeaten = ~np.isin(part, part[loser][part[winner] != part[loser]])
    top, rest = ([group.methods[i] for i in np.flatnonzero(side)] for side in (unbeaten, ~unbeaten))
    return f"No finite Bradley-Terry scores exist: {listed(rest)} never beat or tied with {listed(top)}."


def _standing(method: str, votes: int, score: float, half_width: float) -> Standing:
    elo = ELO_CENTRE + ELO_PER_SCORE * score
    if math.isnan(half_width) or half_width > MAX_HALF_WIDTH:
        return Standing(method, votes, score, elo=elo)
    reach = ELO_PER_SCORE * half_width
    return Standing(method, votes, score, (score - half_width, score + half_width), elo, (elo - reach, elo + reach))


def _rank_group(group: _Group, boundary: Boundary, ordered: bool) -> Ranking:
    n, points = np.bincount(group.pair), np.bincount(group.pair, POINTS[group.outcome])
    votes = group.per_method(n, n).astype(int)
    note = _obstacle(group, n, points)
    if note:
        order = np.argsort(-group.per_method(points, n - points) / votes, kind="stable")
        return Ranking([Standing(group.methods[i], int(votes[i])) for i in order], note)
    scores = _fit(group, n, points)
    half_widths = _half_widths(group, scores, n, boundary.shared(votes), ordered)
    standings = list(map(_standing, group.methods, votes.tolist(), scores.tolist(), half_widths.tolist()))
    bare = [standing.method for standing in standings if standing.ci is None]
    if bare:
        note = f"The ranking gives no interval for {listed(bare)}: there are too few raters or prompts."
    return Ranking([standings[i] for i in np.argsort(-scores.round(10), kind="stable")], note)


def _groups(votes: Votes) -> list[_Group]:
    first, second, pair = votes.pairs
    size = len(votes.methods)
    graph = sparse.csr_array((np.ones(len(first)), (first, second)), (size, size))
    part = csgraph.connected_components(graph, directed=False)[1][first][pair]
    order = np.argsort(part, kind="stable")
    groups = []
    for rows in np.split(order, np.flatnonzero(np.diff(part[order])) + 1):
        pairs, local_pair = densify(pair[rows])
        members, sides = densify(np.r_[first[pairs], second[pairs]])
        clusters = tuple(densify(cluster[rows])[1] for cluster in votes.clusters)
        names = [votes.methods[member] for member in members]
        groups.append(
            _Group(names, sides[: len(pairs)], sides[len(pairs) :], local_pair, votes.outcome[rows], clusters)
        )
    return groups


def rank(votes: Any, *, live: bool = False, planned_votes: int | None = None, alpha: float = 0.05) -> list[Ranking]:
    """Rank the methods on each criterion, within each group that votes connect, the largest group first.

    Scores of different groups cannot be compared, and ratings give none. `summarise` describes the arguments.
    """
    rankings = []
    for criterion, part in encode_answers(votes).counted().parts.items():
        boundary = Boundary.after(part.size, alpha, live, planned_votes)
        groups = sorted(_groups(part.votes), key=lambda group: -len(group.methods)) if len(part.votes) else []
        ordered = part.kind in ("rank", "pick")
        rankings += [replace(_rank_group(group, boundary, ordered), criterion=criterion) for group in groups]
    return rankings
