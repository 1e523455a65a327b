"""What each table holds."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from analysis.exhibits.markup import Column, Row, Table, count, text
from analysis.findings import Findings
from analysis.summary import Summary
from analysis.wording import MISSING, decimal, interval_name, level, p_value, percent, span

SIDES = [text("A", "a"), text("B", "b")]
OWN = "† marks a method that selects with that scorer, which flatters it: judge it by the others."


def _frame(records: Iterable[dict[str, Any]]) -> pl.DataFrame:
    """Records as rows, with each interval as two columns."""
    rows = []
    for record in records:
        row: Row = {}
        for name, value in record.items():
            if name == "ci" or name.endswith("_ci"):
                row[f"{name}_low"], row[f"{name}_high"] = value or (None, None)
            elif name != "categories":
                row[name] = value
        rows.append(row)
    return pl.DataFrame(rows, infer_schema_length=None)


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
    caption = (
        f"How often raters preferred A to B, with {interval_name(summary.alpha, summary.live)}. "
        "Improvement is rate/(1 − rate) − 1, and p is adjusted by Holm's method."
        + " The overall rate and the improvement count identical pairs, which were not shown, as even." * identical
        + " Ties are left out of the rates." * ties
    )
    columns = [
        *SIDES,
        _share("Overall" if identical else "Win rate", "overall_win_rate"),
        _interval(summary, "overall_ci_"),
        _share("Improvement", "overall_relative_improvement", sign="+"),
        *[_share("Identical", "identical_share"), _share("Among votes", "win_rate")] * identical,
        *(count("Wins", "wins"), count("Losses", "losses")),
        *[count("Ties", "ties")] * ties,
        Column("p", lambda row: p_value(row["p_holm"])),
    ]
    return Table("comparisons", caption, _frame({"a": c.a, "b": c.b, **vars(c)} for c in results), columns)


def ranking(summary: Summary) -> Table:
    several = len(summary.rankings) > 1
    caption = (
        f"Bradley-Terry scores, centred on zero, with {interval_name(summary.alpha, summary.live)}. "
        "A tie is half a win. Elo is 1000 + 400 × score/ln 10."
        + " No votes link the groups, so scores compare only within one." * several
        + "".join(f" {group.note}" for group in summary.rankings[:10] if group.note)
    )
    records = (
        {"group": number, **vars(standing)}
        for number, group in enumerate(summary.rankings, 1)
        for standing in group.standings
    )
    columns = [
        *[count("Group", "group")] * several,
        text("Method", "method"),
        *(Column("Score", lambda row: decimal(row["score"], 3)), _interval(summary, "ci_", 3, 1)),
        *(Column("Elo", lambda row: decimal(row["elo"], 0)), _interval(summary, "elo_ci_", 0, 1)),
        count("Votes", "votes"),
    ]
    return Table("ranking", caption, _frame(records), columns)


def categories(summary: Summary) -> Table:
    data = _frame(
        {"a": each.a, "b": each.b, "category": part.category, **vars(part)}
        for each in summary.comparisons
        for part in each.categories
    )
    caption = (
        "How often raters preferred A to B in each category of prompt, with identical pairs counted as even. "
        "The intervals are not adjusted for their number, so read them as exploratory."
    )
    columns = [*SIDES, text("Category", "category"), _share("Overall", "overall_win_rate")]
    columns += [_interval(summary, "overall_ci_"), count("Wins", "wins"), count("Losses", "losses")]
    return Table("categories", caption, data, [*columns, count("Ties", "ties")])


def exclusions(summary: Summary, unscreened: Summary | None) -> Table:
    data = _frame(
        {"a": kept.a, "b": kept.b, "overall_win_rate": kept.overall_win_rate, "overall_ci": kept.overall_ci}
        | {"everyone_win_rate": everyone.overall_win_rate, "everyone_ci": everyone.overall_ci}
        for kept, everyone in zip(summary.comparisons, unscreened.comparisons if unscreened else (), strict=False)
    )
    columns = [*SIDES, _share("As reported", "overall_win_rate"), _interval(summary, "overall_ci_")]
    columns += [_share("With everyone", "everyone_win_rate"), _interval(summary, "everyone_ci_")]
    return Table("exclusions", "A's overall win rate without and with the excluded raters.", data, columns)


def influence(findings: Findings) -> Table:
    columns = [*SIDES, text("Rater", "rater"), _share("With", "win_rate"), _share("Without", "win_rate_without")]
    columns += [Column("Points", lambda row: decimal(100 * (row["win_rate_without"] - row["win_rate"]), 1, "+"))]
    caption = "A's win rate among votes, with and without the one rater who moves it most."
    return Table("influence", caption, _frame(map(vars, findings.influence)), columns)


def raters(findings: Findings) -> Table:
    def flags(row: Row) -> str:
        return ", ".join(name.replace("_", "-") for name in ("excluded", "hasty", "side_biased") if row[name])

    def checks(row: Row) -> str:
        return f"{row['checks_missed']} of {row['checks']}" if row["checks"] else MISSING

    columns = [
        *(text("Rater", "rater"), count("Votes", "votes")),
        *[Column("Checks missed", checks)] * ("checks" in findings.raters),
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
        return row["scorer"] + " (lower is better)" * (row["scorer"] in findings.lower_is_better)

    return [
        Column("Scorer", scorer, numeric=False),
        Column("Method", lambda row: row["method"] + " †" * row["own"], numeric=False),
        Column("Mean", lambda row: decimal(row["mean"], 3)),
        *(_interval(findings.summary, "", 3, 1), count("Prompts", "prompts")),
    ]


def score_tables(findings: Findings) -> Iterator[Table]:
    scorer, method, *values = _score_columns(findings)
    if (means := findings.score_means).height:
        own = f" {OWN}" * means["own"].any()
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
    columns = [scorer, _share("Agreement", "agreement"), _interval(findings.summary, ""), count("Votes", "votes")]
    columns += [count("Equal scores", "equal_scores"), count("Own picks", "own_votes")]
    yield Table("scorer-agreement", caption, findings.scorer_agreement, columns)


def all_tables(findings: Findings) -> list[Table]:
    summary = findings.summary
    return [
        *(comparisons(summary), ranking(summary), categories(summary), exclusions(summary, findings.unscreened)),
        *(influence(findings), raters(findings), *score_tables(findings)),
    ]
