"""What each table holds."""

from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter

import polars as pl

from analysis.exhibits import kind_tables
from analysis.exhibits.columns import criterion, frame, interval, number, share, sides
from analysis.exhibits.correlations import correlations_table
from analysis.exhibits.markup import Column, Row, Table, count, text
from analysis.findings import Findings
from analysis.summary import Summary
from analysis.wording import MISSING, decimal, holm_over, p_value, sentences, versus

FLAGS = ("excluded", "hasty", "side_biased", "uniform")
SHARES = ("win_share", "tie_share", "identical_share", "loss_share")
READINGS = {
    "graded": "A graded vote counts by its sign.",
    "rank": "A ranking counts as a vote on every two of its images.",
    "pick": "A pick counts as a win over each other image shown.",
}
OWN = "† marks a method that selects with that scorer, which flatters it: judge it by the others."


def _points(header: str, field: str) -> Column:
    """A share in percent, without the sign."""
    return Column(header, lambda row: decimal(100 * row[field], 1) if row["votes"] or row[field] else MISSING)


def comparisons(summary: Summary) -> Table:
    results = summary.comparisons
    identical = any(each.identical_share for each in results)
    ties = any(each.ties for each in results)
    shares = [_points("Win", "win_share")]
    even = []
    if ties:
        shares.append(_points("Tie", "tie_share"))
        even.append("ties")
    if identical:
        shares.append(_points("Same", "identical_share"))
        even.append("identical pairs (Same), which were not shown,")
    columns = [
        *sides(summary),
        # With nothing but wins and losses, their shares would only repeat the rate.
        *([*shares, _points("Loss", "loss_share")] if even else []),
        share("Rate" if even else "Win rate", "overall_win_rate"),
        interval(summary, "overall_ci_"),
        share("Gain", "overall_relative_improvement", sign="+"),
        Column("p", lambda row: p_value(row["p_holm"])),
        count("Raters", "raters"),
        count("Votes", "votes"),
    ]
    caption = sentences(
        f"Human preference for the first method over the second, in percent, with {summary.intervals}.",
        f"The win rate counts {' and '.join(even)} as even." if even else "",
        "Gain is the relative improvement, rate/(1 − rate) − 1.",
        *(READINGS[kind] for kind in READINGS if any(each.kind == kind for each in summary.questions)),
        holm_over(summary.family),
    )
    data = frame(
        {"a": each.a, "b": each.b, **vars(each), "votes": each.votes, **dict(zip(SHARES, each.shares, strict=True))}
        for each in results
    )
    return Table("comparisons", caption, data, columns, lambda row: versus(row["a"], row["b"], row["criterion"]))


def ranking(summary: Summary) -> Table:
    numbered = [
        (place, group)
        for _, groups in groupby(summary.rankings, attrgetter("criterion"))
        for place, group in enumerate(groups, 1)
    ]
    several = any(place > 1 for place, _ in numbered)
    caption = sentences(
        f"Bradley-Terry scores, centred on zero, with {summary.intervals}.",
        "A tie is half a win." if any(each.ties for each in summary.comparisons) else "",
        "Elo is 1000 + 400 × score/ln 10.",
        "No votes link the groups, so scores compare only within one." if several else "",
        *(group.note or "" for group in summary.rankings[:10]),
    )
    records = (
        {"group": place, **vars(standing), "criterion": group.criterion}
        for place, group in numbered
        for standing in group.standings
    )
    columns = [
        *criterion(summary),
        *([count("Group", "group")] if several else []),
        text("Method", "method"),
        *(Column("Score", lambda row: decimal(row["score"])), interval(summary, "ci_", 2, 1)),
        *(Column("Elo", lambda row: decimal(row["elo"], 0)), interval(summary, "elo_ci_", 0, 1)),
        count("Votes", "votes"),
    ]
    return Table("ranking", caption, frame(records), columns)


def categories(summary: Summary) -> Table:
    data = frame(
        {"a": each.a, "b": each.b, "category": part.category, **vars(part), "criterion": each.criterion}
        for each in summary.comparisons
        for part in each.categories
    )
    caption = (
        "How often raters preferred A to B in each category of prompt, with ties and identical pairs counted as even. "
        "The intervals are not adjusted for their number, so read them as exploratory."
    )
    columns = [*sides(summary), text("Category", "category"), share("Overall", "overall_win_rate")]
    columns += [interval(summary, "overall_ci_"), count("Wins", "wins"), count("Ties", "ties")]
    return Table("categories", caption, data, [*columns, count("Losses", "losses")])


def exclusions(summary: Summary, unscreened: Summary | None) -> Table:
    key = attrgetter("a", "b", "criterion")
    everyone = {key(each): each for each in unscreened.comparisons} if unscreened else {}
    data = frame(
        {name: getattr(kept, name) for name in ("a", "b", "criterion", "overall_win_rate", "overall_ci")}
        | {"everyone_win_rate": everyone[key(kept)].overall_win_rate, "everyone_ci": everyone[key(kept)].overall_ci}
        for kept in summary.comparisons
        if key(kept) in everyone
    )
    columns = [*sides(summary), share("As reported", "overall_win_rate"), interval(summary, "overall_ci_")]
    columns += [share("With everyone", "everyone_win_rate"), interval(summary, "everyone_ci_")]
    return Table("exclusions", "A's overall win rate without and with the excluded raters.", data, columns)


def influence(findings: Findings) -> Table:
    columns = [*sides(findings.summary), text("Rater", "rater")]
    columns += [share("With", "win_rate"), share("Without", "win_rate_without")]
    columns += [Column("Points", lambda row: decimal(100 * (row["win_rate_without"] - row["win_rate"]), 1, "+"))]
    caption = "A's win rate among wins and losses, with and without the one rater who moves it most."
    return Table("influence", caption, frame(map(vars, findings.influence)), columns)


def raters(findings: Findings) -> Table:
    def flags(row: Row) -> str:
        return ", ".join(name.replace("_", "-") for name in FLAGS if row.get(name))

    def checks(row: Row) -> str:
        return f"{row['checks_missed']} of {row['checks']}" if row["checks"] else MISSING

    kinds = {each.kind for each in findings.summary.questions}
    several = bool(kinds & {"rank", "pick"})
    sided = bool(kinds & {"choice", "graded"}) or findings.raters["left_share"].count() > 0
    columns = [
        *(text("Rater", "rater"), count("Votes", "votes")),
        *([Column("Checks missed", checks)] if "checks" in findings.raters else []),
        Column("Median seconds", lambda row: decimal(row["median_ms"] and row["median_ms"] / 1000, 1)),
        *([share("Chose first" if several else "Chose left", "left_share", 0)] if sided else []),
        *([number("Mean rating", "mean_rating")] if "scale" in kinds else []),
        Column("Flags", flags, numeric=False),
    ]
    meanings = ["Hasty is a median under one second"]
    meanings += ["side-biased is a binomial test at 5% after Holm's correction"] if sided else []
    meanings += ["uniform is ten or more ratings that are all the same"] if "scale" in kinds else []
    caption = sentences(
        f"Raters. {'; '.join(meanings)}.",
        "The votes do not say where each image was shown, so side bias is not tested." if several and not sided else "",
        "Neither flag excludes anyone." if len(meanings) == 2 else "No flag excludes anyone.",
    )
    return Table("raters", caption, findings.raters, columns)


def _score_columns(findings: Findings) -> list[Column]:
    def scorer(row: Row) -> str:
        return row["scorer"] + (" (lower is better)" if row["scorer"] in findings.lower_is_better else "")

    return [
        Column("Scorer", scorer, numeric=False),
        Column("Method", lambda row: row["method"] + (" †" if row["own"] else ""), numeric=False),
        Column("Mean", lambda row: decimal(row["mean"], 3)),
        *(interval(findings.summary, "", 3, 1), count("Prompts", "prompts")),
    ]


def score_tables(findings: Findings) -> Iterator[Table]:
    scorer, method, *values = _score_columns(findings)
    means = findings.score_means
    if means.height:
        own = f" {OWN}" if means["own"].any() else ""
        overall = means.filter(pl.col("category").is_null()).drop("category")
        yield Table("scores", f"Mean automatic scores over prompts.{own}", overall, [scorer, method, *values])
        columns = [scorer, method, text("Category", "category"), *values]
        yield Table("scores-by-category", f"Mean scores by category.{own}", means.drop_nulls("category"), columns)
    caption = f"The expected score of a selector's pick among N of its stored candidates. {OWN}"
    yield Table("best-of-n", caption, findings.best_of_n, [scorer, method, count("N", "n"), *values])
    caption = (
        "How often each scorer preferred the image that the rater chose; equal scores count half. "
        "Own picks are votes on an image that the scorer itself selected."
    )
    columns = [*criterion(findings.summary), scorer, share("Agreement", "agreement"), interval(findings.summary, "")]
    columns += [count("Votes", "votes"), count("Equal scores", "equal_scores"), count("Own picks", "own_votes")]
    yield Table("scorer-agreement", caption, findings.scorer_agreement, columns)
    yield correlations_table(findings.scorer_correlations, findings.summary.alpha, not findings.summary.comparisons)


def all_tables(findings: Findings) -> list[Table]:
    summary = findings.summary
    return [
        *(comparisons(summary), ranking(summary), categories(summary), exclusions(summary, findings.unscreened)),
        *(*kind_tables.all_tables(findings), influence(findings), raters(findings), *score_tables(findings)),
    ]
