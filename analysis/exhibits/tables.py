"""What each table holds."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any

import polars as pl

from analysis.exhibits.correlations import correlations_table
from analysis.exhibits.markup import Column, Row, Table, count, text
from analysis.findings import Findings
from analysis.summary import Summary
from analysis.wording import MISSING, decimal, level, p_value, percent, sentences, span, versus

SHARES = ("win_share", "tie_share", "identical_share", "loss_share")
OWN = "† marks a method that selects with that scorer, which flatters it: judge it by the others."


def _frame(records: Iterable[dict[str, Any]]) -> pl.DataFrame:
    """Records as rows, with each interval as two columns."""
    rows = []
    for record in records:
        row: Row = {}
        for name, value in record.items():
            if name == "ci" or name.endswith("_ci"):
                row[f"{name}_low"], row[f"{name}_high"] = value or (None, None)
            elif name not in ("categories", "grades", "majority"):
                row[name] = value
        rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None)


def _criterion(summary: Summary) -> list[Column]:
    if not any(summary.criteria):
        return []
    return [Column("Criterion", lambda row: row["criterion"] or MISSING, numeric=False)]


def _sides(summary: Summary) -> list[Column]:
    return [text("A", "a"), text("B", "b"), *_criterion(summary)]


def _points(header: str, field: str) -> Column:
    """A share in percent, without the sign."""
    return Column(header, lambda row: decimal(100 * row[field], 1) if row["votes"] or row[field] else MISSING)


def _share(header: str, field: str, digits: int = 1, sign: str = "") -> Column:
    return Column(header, lambda row: percent(row[field], digits, sign))


def _interval(summary: Summary, prefix: str, digits: int = 1, scale: float = 100) -> Column:
    def show(row: Row) -> str:
        limits = row[f"{prefix}low"], row[f"{prefix}high"]
        return span(None if None in limits else limits, digits, scale)

    return Column(f"{level(summary.alpha)} CI", show)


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
        *_sides(summary),
        # With nothing but wins and losses, their shares would only repeat the rate.
        *([*shares, _points("Loss", "loss_share")] if even else []),
        _share("Rate" if even else "Win rate", "overall_win_rate"),
        _interval(summary, "overall_ci_"),
        _share("Gain", "overall_relative_improvement", sign="+"),
        Column("p", lambda row: p_value(row["p_holm"])),
        count("Raters", "raters"),
        count("Votes", "votes"),
    ]
    caption = sentences(
        f"Human preference for the first method over the second, in percent, with {summary.intervals}.",
        f"The win rate counts {' and '.join(even)} as even." if even else "",
        "Gain is the relative improvement, rate/(1 − rate) − 1.",
        f"The p-values are adjusted by Holm's method over {summary.family:,} comparisons."
        if summary.family > 1
        else "",
    )
    data = _frame(
        {"a": each.a, "b": each.b, **vars(each), "votes": each.votes, **dict(zip(SHARES, each.shares, strict=True))}
        for each in results
    )
    return Table("comparisons", caption, data, columns, lambda row: versus(row["a"], row["b"], row["criterion"]))


def ranking(summary: Summary) -> Table:
    numbered = [
        (number, group)
        for _, groups in groupby(summary.rankings, attrgetter("criterion"))
        for number, group in enumerate(groups, 1)
    ]
    several = any(number > 1 for number, _ in numbered)
    caption = sentences(
        f"Bradley-Terry scores, centred on zero, with {summary.intervals}.",
        "A tie is half a win." if any(each.ties for each in summary.comparisons) else "",
        "Elo is 1000 + 400 × score/ln 10.",
        "No votes link the groups, so scores compare only within one." if several else "",
        *(group.note or "" for group in summary.rankings[:10]),
    )
    records = (
        {"group": number, **vars(standing), "criterion": group.criterion}
        for number, group in numbered
        for standing in group.standings
    )
    columns = [
        *_criterion(summary),
        *([count("Group", "group")] if several else []),
        text("Method", "method"),
        *(Column("Score", lambda row: decimal(row["score"])), _interval(summary, "ci_", 2, 1)),
        *(Column("Elo", lambda row: decimal(row["elo"], 0)), _interval(summary, "elo_ci_", 0, 1)),
        count("Votes", "votes"),
    ]
    return Table("ranking", caption, _frame(records), columns)


def categories(summary: Summary) -> Table:
    data = _frame(
        {"a": each.a, "b": each.b, "category": part.category, **vars(part), "criterion": each.criterion}
        for each in summary.comparisons
        for part in each.categories
    )
    caption = (
        "How often raters preferred A to B in each category of prompt, with ties and identical pairs counted as even. "
        "The intervals are not adjusted for their number, so read them as exploratory."
    )
    columns = [*_sides(summary), text("Category", "category"), _share("Overall", "overall_win_rate")]
    columns += [_interval(summary, "overall_ci_"), count("Wins", "wins"), count("Ties", "ties")]
    return Table("categories", caption, data, [*columns, count("Losses", "losses")])


def exclusions(summary: Summary, unscreened: Summary | None) -> Table:
    key = attrgetter("a", "b", "criterion")
    everyone = {key(each): each for each in unscreened.comparisons} if unscreened else {}
    data = _frame(
        {name: getattr(kept, name) for name in ("a", "b", "criterion", "overall_win_rate", "overall_ci")}
        | {"everyone_win_rate": everyone[key(kept)].overall_win_rate, "everyone_ci": everyone[key(kept)].overall_ci}
        for kept in summary.comparisons
        if key(kept) in everyone
    )
    columns = [*_sides(summary), _share("As reported", "overall_win_rate"), _interval(summary, "overall_ci_")]
    columns += [_share("With everyone", "everyone_win_rate"), _interval(summary, "everyone_ci_")]
    return Table("exclusions", "A's overall win rate without and with the excluded raters.", data, columns)


def influence(findings: Findings) -> Table:
    columns = [*_sides(findings.summary), text("Rater", "rater")]
    columns += [_share("With", "win_rate"), _share("Without", "win_rate_without")]
    columns += [Column("Points", lambda row: decimal(100 * (row["win_rate_without"] - row["win_rate"]), 1, "+"))]
    caption = "A's win rate among wins and losses, with and without the one rater who moves it most."
    return Table("influence", caption, _frame(map(vars, findings.influence)), columns)


def raters(findings: Findings) -> Table:
    def flags(row: Row) -> str:
        return ", ".join(name.replace("_", "-") for name in ("excluded", "hasty", "side_biased") if row[name])

    def checks(row: Row) -> str:
        return f"{row['checks_missed']} of {row['checks']}" if row["checks"] else MISSING

    columns = [
        *(text("Rater", "rater"), count("Votes", "votes")),
        *([Column("Checks missed", checks)] if "checks" in findings.raters else []),
        Column("Median seconds", lambda row: decimal(row["median_ms"] and row["median_ms"] / 1000, 1)),
        *(_share("Chose left", "left_share", 0), Column("Flags", flags, numeric=False)),
    ]
    caption = (
        "Raters. Hasty is a median under one second; side-biased is a binomial test at 5% after Holm's correction. "
        "Neither flag excludes anyone."
    )
    return Table("raters", caption, findings.raters, columns)


def _score_columns(findings: Findings) -> list[Column]:
    def scorer(row: Row) -> str:
        return row["scorer"] + (" (lower is better)" if row["scorer"] in findings.lower_is_better else "")

    return [
        Column("Scorer", scorer, numeric=False),
        Column("Method", lambda row: row["method"] + (" †" if row["own"] else ""), numeric=False),
        Column("Mean", lambda row: decimal(row["mean"], 3)),
        *(_interval(findings.summary, "", 3, 1), count("Prompts", "prompts")),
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
    columns = [*_criterion(findings.summary), scorer, _share("Agreement", "agreement"), _interval(findings.summary, "")]
    columns += [count("Votes", "votes"), count("Equal scores", "equal_scores"), count("Own picks", "own_votes")]
    yield Table("scorer-agreement", caption, findings.scorer_agreement, columns)
    yield correlations_table(findings.scorer_correlations, findings.summary.alpha)


def all_tables(findings: Findings) -> list[Table]:
    summary = findings.summary
    return [
        *(comparisons(summary), ranking(summary), categories(summary), exclusions(summary, findings.unscreened)),
        *(influence(findings), raters(findings), *score_tables(findings)),
    ]
