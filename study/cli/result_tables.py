"""Results and plans as they appear in a terminal of 80 columns or more."""

import re
from collections import defaultdict
from typing import TYPE_CHECKING

from rich import box
from rich.table import Table
from rich.text import Text

from analysis.wording import counted, decimal, level, listed, p_value, percent, sentences, span, tally
from study.cli.shell import out

if TYPE_CHECKING:
    import polars as pl

    from analysis.comparisons import Comparison
    from analysis.planning import Plan
    from analysis.results import Results

MAX_ROWS = 60
MAX_NOTES = 12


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


def _comparisons(found: "Results", rows: list["Comparison"]) -> Table:
    ties = any(row.ties for row in rows)
    identical = any(row.identical_share for row in rows)
    headers = [
        "Overall" if identical or ties else "A wins",
        f"{level(found.summary.alpha)} CI",
        "Gain",
        "W–L–T" if ties else "W–L",
    ]
    table = _table("A vs B", *headers, "p")
    for row in rows:
        clear = row.p_holm is not None and row.p_holm < found.summary.alpha
        name = Text.assemble(_plain(row.a), (" vs ", "dim"), _plain(row.b))
        if row.criterion:
            name.append(f" ({_plain(row.criterion)})", "italic")
        table.add_row(
            name,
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
    return table


def _ranking(found: "Results", most: int | None) -> Table:
    table = _table("Ranking", "Score", f"{level(found.summary.alpha)} CI", "Elo", "Votes")
    for ranking in found.summary.rankings:
        group, on = ranking.standings, f" ({ranking.criterion})" if ranking.criterion else ""
        for row in group[: None if most is None else most - table.row_count]:
            scores = decimal(row.score, 3), span(row.ci, 3), decimal(row.elo, 0)
            table.add_row(Text(_plain(row.method + on)), *scores, f"{row.votes:,}", end_section=row is group[-1])
    return table


def _headline(found: "Results") -> str:
    line = counted(found.summary.votes, "vote")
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
    for row in rows:
        if row.note:
            concerned[row.note].append(row.name)
    notes += [f"{listed(names, 3)}: {note}" for note, names in concerned.items()] + general[:MAX_NOTES]
    if len(general) > MAX_NOTES:
        notes.append(f"--json has {counted(len(general) - MAX_NOTES, 'more note')}.")
    return notes


def _legend(found: "Results") -> str:
    summary = found.summary
    even = any(row.ties or row.identical_share for row in summary.comparisons)
    seen = summary.live and found.state == "closed"
    alphas = [
        decimal(each.alpha, 3) + (f" for {criterion}" if criterion else "")
        for criterion, each in found.agreements.items()
        if each.alpha is not None
    ]
    return sentences(
        f"CI: {summary.intervals}{', since results could decide when the study ended' if seen else ''}.",
        "Gain: the relative improvement, rate/(1 − rate) − 1.",
        f"p: adjusted by Holm's method over {summary.family:,} comparisons." if summary.family > 1 else "",
        "Overall: ties and identical pairs count as even." if even else "",
        f"Krippendorff's α: {listed(alphas)}." if alphas else "",
    )


def print_results(title: str, found: "Results", everything: bool) -> None:
    """Print what `results --json` or `analyze --json` would give."""
    rows = found.summary.comparisons
    methods = sum(len(ranking.standings) for ranking in found.summary.rankings)
    for warning in found.warnings:
        _say(warning, "bold red")
    _say(f"{title}: {_headline(found)}", "bold")
    for caveat in filter(None, [*found.caveats, found.look]):
        _say(caveat, "yellow")
    cut = not everything and max(len(rows), methods) > MAX_ROWS
    if cut:
        rows = sorted(rows, key=lambda row: -row.votes)[:MAX_ROWS]
    for table in (_comparisons(found, rows), _ranking(found, MAX_ROWS if cut else None)):
        if table.row_count:
            out.print()
            out.print(table, soft_wrap=False)
    out.print()
    if cut:
        _say(
            f"These are the {len(rows)} busiest of {len(found.summary.comparisons):,} comparisons, and "
            f"{min(methods, MAX_ROWS)} of {methods:,} methods. --all prints the rest."
        )
    for note in _notes(found, rows):
        _say(note, "yellow")
    _say(_legend(found), "dim")


def print_plan(plan: "Plan") -> None:
    design = plan.design
    size = f"{counted(plan.raters, 'rater')} and {counted(plan.votes, 'vote')}"
    if design.comparisons > 1:
        size += f" ({plan.votes_per_comparison:,} per comparison)"
    if plan.feasible:
        _say(f"Plan for {size}.", "bold")
        _say(
            f"Such a study detects a win rate of {percent(design.win_rate)} about {percent(plan.power, 0)} of the "
            f"time, with an interval of about ±{50 * plan.interval_width:.1f} points."
        )
        _say(
            f"Put target_votes = {plan.votes} under [voting] in the study file, before anybody sees a win rate.", "bold"
        )
        if not design.live:
            _say(
                "You may then look at the results on the way, which makes the final interval 1.2 times as wide and "
                f"leaves a power of about {percent(plan.power_after_looks, 0)}. Without a target, looking makes it "
                "about 1.6 times as wide."
            )
    else:
        _say(f"Even {size} detect this win rate only about {percent(plan.power, 0)} of the time.", "bold")
        _say("Use more prompts or fewer votes per rater, or look for a larger difference.")
    out.print("\nAssumptions")
    bullets = Table.grid(padding=(0, 1))
    for assumption in design.assumptions():
        bullets.add_row("-", Text(assumption))
    out.print(bullets, soft_wrap=False)


def print_correlations(found: "pl.DataFrame", alpha: float) -> None:
    from analysis.exhibits.correlations import correlations_table

    exhibit = correlations_table(found, alpha)
    if exhibit.rows:
        table = Table(*(column.header for column in exhibit.columns), box=box.SIMPLE_HEAD, pad_edge=False)
        for row in exhibit.rows:
            table.add_row(*(Text(_plain(cell).replace(" [", "\n[")) for cell in row))
        out.print(table)
        _say(exhibit.caption, "dim")
