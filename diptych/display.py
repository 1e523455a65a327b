"""How studies and results look in a notebook."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from diptych.connection import JSON


class Results(dict[str, Any]):
    """The JSON object that `diptych results --json` prints. A notebook shows it as tables."""

    def _repr_html_(self) -> str:
        level = f"{1 - self['alpha']:.0%} interval"
        heading = f"{self['study']} ({self['state']}): {self['votes']:,} votes from {self['raters']:,} raters"
        tables = [
            _table(
                ("Method", "Against", "Votes", "Win rate", level),
                map(_comparison, self["comparisons"]),
            ),
            _table(
                ("Method", "Ratings", "Mean", level),
                ((row, row["method"], row["ratings"], *_estimate(row["mean"], row["ci"])) for row in self["means"]),
            ),
            _table(
                ("Method", "Mean rank", level),
                (
                    (row, row["method"], *_estimate(row["overall_mean_rank"], row["overall_ci"]))
                    for row in self["mean_ranks"]
                ),
            ),
            _table(
                ("Method", "Share of the picks", level),
                (
                    (row, row["method"], *_estimate(row["overall_share"], row["overall_ci"], ".1%"))
                    for row in self["picks"]
                ),
            ),
        ]
        notes = "".join(f"<p>{escape(note)}</p>" for note in (*self["caveats"], *self["warnings"]))
        return f"<p><b>{escape(heading)}</b></p>{''.join(tables)}{notes}"


def of_study(status: JSON, link: str) -> str:
    heading = f"{status['study']} ({status['state']}): {status['prompts']:,} prompts, {status['votes']:,} votes"
    methods = [(each, name, each["ready"], sum(each["missing"].values())) for name, each in status["methods"].items()]
    obstacles = status["obstacles"] if status["state"] == "draft" else []
    return (
        f"<p><b>{escape(heading)}</b><br>Raters go to {escape(link)}</p>"
        + _table(("Method", "Prompts with images", "Missing"), methods)
        + "".join(f"<p>{escape(obstacle)}</p>" for obstacle in obstacles)
    )


def _comparison(row: JSON) -> tuple[Any, ...]:
    votes = sum(row[outcome] for outcome in ("wins", "losses", "ties", "both_bad"))
    rate = row["win_rate"] if row["overall_win_rate"] is None else row["overall_win_rate"]
    return row, row["a"], row["b"], votes, *_estimate(rate, (row["overall_ci"] or row["ci"]) if votes else None, ".1%")


def _estimate(value: float | None, interval: Sequence[float] | None, style: str = ".2f") -> tuple[str, str]:
    return "" if value is None else format(value, style), " to ".join(format(end, style) for end in interval or ())


def _table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Each row begins with its record, whose criterion gets a column where there is one."""
    lines = [[*filter(None, [record.get("criterion")]), *cells] for record, *cells in rows]
    if not lines:
        return ""
    head = "".join(f"<th>{each}</th>" for each in ["Criterion", *headers][-len(lines[0]) :])
    body = "".join(f"<tr>{''.join(f'<td>{escape(str(cell))}</td>' for cell in line)}</tr>" for line in lines)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
