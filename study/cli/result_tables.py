"""Results and plans as they appear in a terminal of 80 columns or more."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table
from rich.text import Text

from analysis.wording import counted, decimal, level, listed, p_value, percent, sentences, span, tally
from study.cli.shell import out

if TYPE_CHECKING:
    import polars as pl

    from analysis.comparisons import Comparison
    from analysis.places import MeanRank, PickShare
    from analysis.planning import Plan
    from analysis.ratings import Mean
    from analysis.results import Results
    from analysis.summary import Summary

MAX_ROWS = 60
MAX_NOTES = 12
NOUNS = {"scale": "rating", "rank": "ranking", "pick": "pick"}


def _plain(words: str) -> str:
    """Names come from files, and may hold codes that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", words)


def _say(words: str, style: str = "") -> None:
    out.print(_plain(words), style=style, soft_wrap=False)


def _table(name: str, *numbers: str) -> Table:
    """Where space is short, names wrap and numbers stay whole."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    table.add_column(name, overflow="fold")
    for header in numbers:
        table.add_column(header, justify="right", no_wrap=True)
    return table


def _name(criterion: str | None, *methods: str) -> Text:
    name = Text(" vs ", "dim").join(Text(_plain(method), "not dim") for method in methods)
    return name + Text(f" ({_plain(criterion)})", "italic not dim") if criterion else name


def _comparisons(summary: "Summary", rows: list["Comparison"]) -> Table:
    ties = any(row.ties for row in rows)
    identical = any(row.identical_share for row in rows)
    headers = [
        "Overall" if identical or ties else "A wins",
        f"{level(summary.alpha)} CI",
        "Gain",
        "W–L–T" if ties else "W–L",
    ]
    table = _table("A vs B", *headers, "p")
    for row in rows:
        clear = row.p_holm is not None and row.p_holm < summary.alpha
        table.add_row(
            _name(row.criterion, row.a, row.b),
            Text(percent(row.overall_win_rate), style="bold" if clear else ""),
            span(row.overall_ci, scale=100),
            percent(row.overall_relative_improvement, sign="+"),
            f"{row.wins}–{row.losses}–{row.ties}" if ties else f"{row.wins}–{row.losses}",
            p_value(row.p_holm),
        )
        if row.win_rate is not None and (row.ties or row.identical_share):
            shown = percent(row.win_rate), span(row.ci, scale=100), percent(row.relative_improvement, sign="+")
            even = [f"{percent(row.identical_share, 0)} identical"] if row.identical_share else []
            even += [f"{percent(row.shares[1], 0)} tied"] if row.ties else []
            table.add_row(f"  {', '.join(even)}; the rest:", *shown, style="dim")
        if row.majority and row.votes:
            items = row.majority.wins, row.majority.losses, row.majority.ties
            rate = percent(row.majority.overall_rate), span(row.majority.overall_ci, scale=100)
            table.add_row("  by majority:", *rate, "", "–".join(map(str, items if ties or items[2] else items[:2])))
    return table


def _grades(rows: list["Comparison"]) -> Table:
    table = _table("A vs B", "A much", "A slightly", "Equal", "B slightly", "B much")
    for row in rows:
        if row.grades and row.votes:
            table.add_row(_name(row.criterion, row.a, row.b), *(percent(each.share) for each in row.grades))
    return table


def _differences(summary: "Summary", most: int | None) -> Table:
    table = _table("A vs B", "A − B", f"{level(summary.alpha)} CI", "Prompts", "p")
    for row in summary.differences[:most]:
        clear = row.p_holm is not None and row.p_holm < summary.alpha
        gap = Text(decimal(row.difference, sign="+"), style="bold" if clear else "")
        table.add_row(_name(row.criterion, row.a, row.b), gap, span(row.ci, 2), f"{row.prompts:,}", p_value(row.p_holm))
    return table


def _by_method(summary: "Summary", most: int | None) -> list[Table]:
    """Mean ratings, mean ranks and shares of the picks."""
    rows: dict[tuple[str, str], Sequence[tuple[Mean | MeanRank | PickShare, str, str, int]]] = {
        ("Mean rating", "Ratings"): [(row, decimal(row.mean), span(row.ci, 2), row.ratings) for row in summary.means],
        ("Mean rank", "Rankings"): [
            (row, decimal(row.overall_mean_rank), span(row.overall_ci, 2), row.trials) for row in summary.mean_ranks
        ],
        ("Picked", "Trials"): [
            (row, percent(row.overall_share), span(row.overall_ci, scale=100), row.trials) for row in summary.picks
        ],
    }
    tables = []
    for (measure, unit), lines in rows.items():
        tables.append(_table("Method", measure, f"{level(summary.alpha)} CI", unit))
        for row, value, limits, votes in lines[:most]:
            tables[-1].add_row(_name(row.criterion, row.method), value, limits, f"{votes:,}")
    return tables


def _print(tables: list[Table]) -> None:
    for table in tables:
        if table.row_count:
            out.print()
            out.print(table, soft_wrap=False)
    out.print()


def _busiest(summary: "Summary", most: int | None) -> list["Comparison"]:
    return summary.comparisons if most is None else sorted(summary.comparisons, key=lambda row: -row.votes)[:most]


def _ranking(found: "Results", most: int | None) -> Table:
    table = _table("Ranking", "Score", f"{level(found.summary.alpha)} CI", "Elo", "Votes")
    for ranking in found.summary.rankings:
        group, on = ranking.standings, f" ({ranking.criterion})" if ranking.criterion else ""
        for row in group[: None if most is None else most - table.row_count]:
            scores = decimal(row.score, 3), span(row.ci, 3), decimal(row.elo, 0)
            table.add_row(Text(_plain(row.method + on)), *scores, f"{row.votes:,}", end_section=row is group[-1])
    return table


def _headline(found: "Results") -> str:
    questions = found.summary.questions
    nouns = {NOUNS.get(each.kind, "vote") for each in questions}
    line = counted(found.summary.votes, nouns.pop() if len(nouns) == 1 else "vote")
    line += f" over {len(questions)} criteria" if len(questions) > 1 else ""
    line += f" by {counted(found.summary.raters, 'rater')}" if found.summary.raters else ""
    line += f" on {counted(found.summary.prompts, 'prompt')}" if found.summary.prompts else ""
    return line + (f"; {found.excluded.votes:,} more excluded" if found.excluded.votes else "")


def _notes(found: "Results", rows: list["Comparison"]) -> list[str]:
    notes = [
        f"{method} has no image for {counted(sum(reasons.values()), 'prompt')} ({tally(reasons)}); "
        "those pairs are left out."
        for method, reasons in found.lacking.items()
    ]
    if found.withdrawals:
        notes.append(found.withdrawals)
    general = found.notes + found.summary.notes
    concerned = defaultdict(list)
    named = [(row.name, row.note) for row in rows] + [(row.name, row.note) for row in found.summary.differences]
    for name, note in named + [(row.method, row.note) for row in found.summary.means]:
        if note:
            concerned[note].append(name)
    notes += [f"{listed(names, 3)}: {note}" for note, names in concerned.items()] + general[:MAX_NOTES]
    if len(general) > MAX_NOTES:
        notes.append(f"--json has {counted(len(general) - MAX_NOTES, 'more note')}.")
    return notes


def _legend(found: "Results") -> str:
    summary = found.summary
    even = any(row.ties or row.identical_share for row in summary.comparisons)
    seen = summary.live and found.state == "closed"
    alphas = [
        decimal(each.alpha, 3)
        + (f" ({each.level})" if each.level != "nominal" else "")
        + (f" for {criterion}" if criterion else "")
        for criterion, each in found.agreements.items()
        if each.alpha is not None
    ]
    return sentences(
        f"CI: {summary.intervals}{', since results could decide when the study ended' if seen else ''}.",
        "Gain: the relative improvement, rate/(1 − rate) − 1." if summary.comparisons else "",
        "A − B: the difference in rating, paired by prompt." if summary.differences else "",
        "Mean rank: 1 is the best. A ranking counts as a vote on every two of its images."
        if summary.mean_ranks
        else "",
        "A pick counts as a win over each other image shown." if summary.picks else "",
        "By majority: an item is won with more than half of its votes, and is otherwise tied."
        if any(row.majority for row in summary.comparisons)
        else "",
        f"p: adjusted by Holm's method over {summary.family:,} comparisons." if summary.family > 1 else "",
        "Overall: ties and identical pairs count as even." if even else "",
        f"Krippendorff's α: {listed(alphas)}." if alphas else "",
    )


def print_results(title: str, found: "Results", everything: bool) -> None:
    """Print what `results --json` or `analyze --json` would give."""
    summary = found.summary
    methods = sum(len(ranking.standings) for ranking in summary.rankings) + len(summary.means)
    for warning in found.warnings:
        _say(warning, "bold red")
    _say(f"{title}: {_headline(found)}", "bold")
    for caveat in filter(None, [*found.caveats, found.look]):
        _say(caveat, "yellow")
    most = MAX_ROWS if not everything and max(len(summary.tests), methods) > MAX_ROWS else None
    rows = _busiest(summary, most)
    pairs = [_comparisons(summary, rows), _grades(rows), _differences(summary, most)]
    _print([*_by_method(summary, most), *pairs, _ranking(found, most)])
    for source, part in found.sources.items():
        _say(f"Only from {source}: {counted(part.votes, 'vote')}", "bold")
        voted = [row for row in _busiest(part, most) if row.votes]
        _print([*_by_method(part, most), _comparisons(part, voted), _differences(part, most)])
    if most:
        shown = len(rows) + min(len(summary.differences), most)
        _say(
            f"These are the {shown} {'busiest' if rows else 'first'} of {len(summary.tests):,} comparisons, and "
            f"{min(methods, most)} of {methods:,} methods. --all prints the rest."
        )
    for note in _notes(found, rows):
        _say(note, "yellow")
    _say(_legend(found), "dim")


def print_plan(plan: "Plan") -> None:
    design = plan.design
    size = f"{counted(plan.raters, 'rater')} and {counted(plan.votes, 'vote')}"
    if design.methods_per_trial != 2:
        size += f" (each a {NOUNS.get(design.kind, 'pick')})"
    elif design.comparisons > 1:
        size += f" ({plan.votes_per_comparison:,} per comparison)"
    reach = f"{plan.interval_width / 2:.2f}" if design.rated else f"{50 * plan.interval_width:.1f} points"
    if plan.feasible:
        _say(f"Plan for {size}.", "bold")
        _say(
            f"Such a study detects {design.effect} about {percent(plan.power, 0)} of the "
            f"time, with an interval of about ±{reach}."
        )
        _say(f"Put target_votes = {plan.votes} under [voting] in the study file, before anybody sees a result.", "bold")
        if not design.live:
            _say(
                "You may then look at the results on the way, which makes the final interval 1.2 times as wide and "
                f"leaves a power of about {percent(plan.power_after_looks, 0)}. Without a target, looking makes it "
                "about 1.6 times as wide."
            )
    else:
        _say(f"Even {size} detect {design.effect} only about {percent(plan.power, 0)} of the time.", "bold")
        _say("Use more prompts or fewer votes per rater, or look for a larger difference.")
    out.print("\nAssumptions")
    bullets = Table.grid(padding=(0, 1))
    for assumption in design.assumptions():
        bullets.add_row("-", Text(assumption))
    out.print(bullets, soft_wrap=False)


def print_correlations(found: "pl.DataFrame", alpha: float, rated: bool) -> None:
    from analysis.exhibits.correlations import correlations_table

    exhibit = correlations_table(found, alpha, rated)
    if exhibit.rows:
        table = Table(*(column.header for column in exhibit.columns), box=box.SIMPLE_HEAD, pad_edge=False)
        for row in exhibit.rows:
            table.add_row(*(Text(_plain(cell).replace(" [", "\n[")) for cell in row))
        out.print(table)
        _say(exhibit.caption, "dim")
