"""The tables of graded votes, majorities, ratings, rankings and picks, and of several criteria side by side."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from analysis.exhibits.columns import criterion, frame, interval, number, share, sides
from analysis.exhibits.markup import Column, Row, Table, count, text
from analysis.summary import Summary
from analysis.wording import MISSING, decimal, holm_over, p_value, sentences, span, versus

if TYPE_CHECKING:
    from analysis.findings import Findings

GRADES = {"a_much": "A++", "a_slightly": "A+", "equal": "Equal", "b_slightly": "B+", "b_much": "B++"}
IDENTICAL = "Items whose images are all identical were not shown, and count as even."
MOST_SIDE_BY_SIDE = 6


def _pair(row: Row) -> str:
    return versus(row["a"], row["b"], row["criterion"])


def _who(summary: Summary) -> list[Column]:
    return [*criterion(summary), text("Method", "method")]


def grades(summary: Summary) -> Table:
    records = []
    for each in summary.comparisons:
        if each.grades and each.votes:
            record: Row = {"a": each.a, "b": each.b, "criterion": each.criterion, "votes": each.votes}
            for name, part in zip(GRADES, each.grades, strict=True):
                record |= {name: part.share, f"{name}_ci": part.ci, f"{name}_votes": part.votes}
            records.append(record)
    caption = (
        "The shares of the votes that found A much better (A++), slightly better (A+) or equal to B, or B slightly or "
        "much better."
    )
    columns = [*sides(summary), *(share(header, name) for name, header in GRADES.items()), count("Votes", "votes")]
    return Table("grades", caption, frame(records), columns, _pair)


def majority(summary: Summary) -> Table:
    data = frame(
        {"a": each.a, "b": each.b, "criterion": each.criterion, **vars(each.majority)}
        | {"vote_rate": each.overall_win_rate, "vote_ci": each.overall_ci}
        for each in summary.comparisons
        if each.majority and each.votes
    )
    caption = (
        f"A's win rate among votes and by majority, with {summary.intervals}. A method wins an item with more than "
        "half of its votes. Other items are tied, and count as even. W–L–T counts items."
    )
    columns = [*sides(summary), share("By vote", "vote_rate"), interval(summary, "vote_ci_")]
    columns += [share("By majority", "overall_rate"), interval(summary, "overall_ci_")]
    columns.append(Column("W–L–T", lambda row: f"{row['wins']}–{row['losses']}–{row['ties']}"))
    return Table("majority", caption, data, columns, _pair)


def _scale(summary: Summary) -> str:
    scales = {each.scale for each in summary.means}
    return " from {:g} to {:g}".format(*scales.pop()) if len(scales) == 1 else ""


def means(summary: Summary) -> Table:
    data = frame(
        {name: value for name, value in vars(each).items() if name != "category"}
        | {f"rated_{each.scale[0] + at:g}": votes for at, votes in enumerate(each.counts)}
        for each in summary.means
    )
    columns = [*_who(summary), number("Mean", "mean"), interval(summary, "ci_", 2, 1)]
    columns += [count("Raters", "raters"), count("Ratings", "ratings")]
    return Table("means", f"Mean ratings{_scale(summary)}, with {summary.intervals}.", data, columns)


def differences(summary: Summary) -> Table:
    caption = sentences(
        f"How much higher A was rated than B, paired by prompt, with {summary.intervals}.", holm_over(summary.family)
    )
    columns = [*sides(summary), number("A − B", "difference", sign="+"), interval(summary, "ci_", 2, 1)]
    columns += [Column("p", lambda row: p_value(row["p_holm"])), count("Prompts", "prompts")]
    return Table("differences", caption, frame(map(vars, summary.differences)), columns, _pair)


def means_by_category(summary: Summary) -> Table:
    caption = (
        f"Mean ratings{_scale(summary)} in each category of prompt. The intervals are not adjusted for their number, "
        "so read them as exploratory."
    )
    columns = [*criterion(summary), text("Category", "category"), text("Method", "method"), number("Mean", "mean")]
    columns += [interval(summary, "ci_", 2, 1), count("Ratings", "ratings")]
    return Table("means-by-category", caption, frame(map(vars, summary.category_means)), columns)


def mean_ranks(summary: Summary) -> Table:
    caption = sentences(
        f"Mean ranks, where 1 is the best, with {summary.intervals}.",
        IDENTICAL if any(each.identical_share for each in summary.mean_ranks) else "",
    )
    columns = [*_who(summary), number("Mean rank", "overall_mean_rank"), interval(summary, "overall_ci_", 2, 1)]
    return Table("mean-ranks", caption, frame(map(vars, summary.mean_ranks)), [*columns, count("Rankings", "trials")])


def picks(summary: Summary) -> Table:
    caption = sentences(
        f"How often each method was picked as the best of those shown, with {summary.intervals}.",
        "Tied images share one pick.",
        IDENTICAL if any(each.identical_share for each in summary.picks) else "",
    )
    columns = [*_who(summary), share("Picked", "overall_share"), interval(summary, "overall_ci_")]
    columns += [share("By chance", "even", 0), count("Trials", "trials")]
    return Table("picks", caption, frame(map(vars, summary.picks)), columns)


def by_criterion(summary: Summary) -> Table:
    """A column for each criterion: of mean ratings if there are only ratings, and otherwise of win rates."""
    rated = not summary.comparisons
    cells = [((each.a, each.b), each.criterion, each.overall_win_rate, each.overall_ci) for each in summary.comparisons]
    cells = cells or [((each.method, ""), each.criterion, each.mean, each.ci) for each in summary.means]
    names = list(dict.fromkeys(name for _, name, value, _ in cells if value is not None))
    rows: dict[tuple[str, str], Row] = defaultdict(dict)
    for key, name, value, limits in cells if 1 < len(names) <= MOST_SIDE_BY_SIDE else ():
        if name in names:
            at = names.index(name) + 1
            rows[key] |= {f"criterion_{at}": name, f"value_{at}": value, f"value_{at}_ci": limits}
    digits, scale = (2, 1) if rated else (1, 100)

    def column(at: int, name: str | None) -> Column:
        def show(row: Row) -> str:
            value, *limits = (row[f"value_{at}{end}"] for end in ("", "_ci_low", "_ci_high"))
            return MISSING if value is None else f"{decimal(scale * value, digits)} {span(limits, digits, scale)}"

        return Column(name or MISSING, show)

    data = frame(({"method": a} if rated else {"a": a, "b": b}) | row for (a, b), row in rows.items())
    subject = f"Mean ratings{_scale(summary)}" if rated else "A's overall win rate against B, in percent,"
    columns = [text("Method", "method")] if rated else [text("A", "a"), text("B", "b")]
    columns += [column(at, name) for at, name in enumerate(names, 1)]
    return Table("by-criterion", f"{subject} on each criterion, with {summary.intervals}.", data, columns)


def headline(summary: Summary) -> list[Table]:
    """The tables that give this summary's results beside its win rates. Those without data are left out."""
    made = (each(summary) for each in (means, differences, mean_ranks, picks, grades, majority))
    return [table for table in made if table.data.height]


def agreement(findings: "Findings") -> Table:
    """One question about two images has a single α, which needs no table."""
    summary = findings.summary
    plain = [each.kind for each in summary.questions] == ["choice"]
    data = frame(
        {"criterion": name, **vars(each)} for name, each in findings.agreements.items() if each.items and not plain
    )
    columns = [*criterion(summary), number("α", "alpha", 3), text("Level", "level"), count("Items", "items")]
    caption = "Agreement between raters: Krippendorff's α over the items that two or more of them judged."
    return Table("agreement", caption, data, columns)


def rating_influence(findings: "Findings") -> Table:
    columns = [
        *_who(findings.summary),
        text("Rater", "rater"),
        number("With", "mean"),
        number("Without", "mean_without"),
    ]
    caption = "Each method's mean rating, with and without the one rater who moves it most."
    return Table("rating-influence", caption, frame(map(vars, findings.rating_influence)), columns)


def rating_exclusions(findings: "Findings") -> Table:
    summary, unscreened = findings.summary, findings.unscreened
    kept = {(each.criterion, each.method): each for each in summary.means}
    records: list[dict[str, Any]] = []
    for each in unscreened.means if unscreened else ():
        if ours := kept.get((each.criterion, each.method)):
            record = {name: getattr(ours, name) for name in ("criterion", "method", "mean", "ci")}
            records.append(record | {"everyone_mean": each.mean, "everyone_ci": each.ci})
    columns = [*_who(summary), number("As reported", "mean"), interval(summary, "ci_", 2, 1)]
    columns += [number("With everyone", "everyone_mean"), interval(summary, "everyone_ci_", 2, 1)]
    return Table("rating-exclusions", "Mean ratings without and with the excluded raters.", frame(records), columns)


def all_tables(findings: "Findings") -> Iterator[Table]:
    summary = findings.summary
    yield from (*headline(summary), by_criterion(summary), means_by_category(summary))
    yield from (agreement(findings), rating_influence(findings), rating_exclusions(findings))
