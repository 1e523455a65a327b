"""Template filters for numbers, and the geometry of the small charts."""

import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import accumulate, pairwise
from typing import Any

from django import template
from django.urls import reverse
from django.utils import timezone
from django.utils.timesince import timesince

from analysis import wording
from study.config.criteria import CHOICE, GRADED, RANK, SCALE, Asked
from study.config.job_kinds import KINDS
from study.config.rules import Rules
from study.models import Job, Role
from study.server.advice import for_console

register = template.Library()
for _filter in (wording.counted, wording.decimal, wording.percent, wording.p_value, for_console):
    register.filter(_filter)

NARROWEST_TIMELINE = 24
TABS = {
    "study": "Overview",
    **{name: name.capitalize() for name in ("methods", "generation", "gallery", "results", "raters")},
    **{name: name.capitalize() for name in ("downloads", "sharing", "settings")},
}


@register.filter
def number(value: int | None) -> str:
    return wording.MISSING if value is None else f"{value:,}"


@register.filter
def signed_percent(value: float | None) -> str:
    return wording.percent(value, 0, "+")


@register.filter
def interval(limits: list[float] | None) -> str:
    return " – ".join(map(wording.percent, limits)) if limits else wording.MISSING


@register.filter
def span(limits: list[float] | None, digits: int) -> str:
    return wording.span(limits, digits)


@register.filter
def seconds(milliseconds: float | None) -> str:
    return wording.MISSING if milliseconds is None else f"{milliseconds / 1000:.1f} s"


@register.filter
def ago(moment: datetime) -> str:
    passed = int((timezone.now() - moment).total_seconds())
    return f"{wording.counted(max(passed, 0), 'second') if passed < 60 else timesince(moment, depth=1)} ago"


@register.filter
def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@register.filter
def label(job: Job) -> str:
    return KINDS[job.kind].label


@register.filter
def role_name(role: int) -> str:
    return str(Role(role).label)


@register.filter
def how_asked(criterion: Asked, rules: Rules) -> str:
    shown = rules.voting.methods_per_trial
    answer = {
        CHOICE: "the better of two" if shown == 2 else f"the best of {shown}",
        GRADED: "much better, slightly better or equal",
        RANK: f"a ranking of {shown}",
        SCALE: f"a rating ({', '.join(criterion.labels)})",
    }[criterion.kind]
    remarks = {"without the prompt": not criterion.show_prompt, "with the reference photo": criterion.show_reference}
    return "; ".join([answer, *(remark for remark, applies in remarks.items() if applies)])


@register.filter
def as_json(value: Any) -> str:
    return json.dumps(value, indent=1, ensure_ascii=False)


@register.inclusion_tag("console/parts/rate.html")
def rate_bar(
    value: float | None, limits: list[float] | None, ends: Sequence[float] = (0, 1), even: float | None = 0.5
) -> dict[str, Any]:
    """A value and its interval on a line between two `ends`, with a mark at `even`."""

    def place(number: float) -> float:
        return min(max((number - ends[0]) / (ends[1] - ends[0]), 0), 1)

    mark = {} if even is None else {"even": f"{place(even):.2%}"}
    if value is None or not limits:
        return mark
    low, high = sorted(map(place, limits))
    return mark | {"rate": f"{place(value):.2%}", "low": f"{low:.2%}", "width": f"{high - low:.2%}"}


@register.filter
def rank_ends(rules: Rules) -> tuple[int, int]:
    """The best is on the right, as in every other bar."""
    return rules.voting.methods_per_trial, 1


@register.inclusion_tag("console/parts/shares.html")
def grades_bar(grades: list[dict[str, Any]]) -> dict[str, Any]:
    return {"parts": [part | {"kind": f"grade-{at}"} for at, part in enumerate(_stack(g["votes"] for g in grades))]}


@register.inclusion_tag("console/parts/shares.html")
def ratings_bar(counts: list[int], labels: list[str]) -> dict[str, Any]:
    """Better ratings are darker."""
    parts = _stack(counts)
    for at, (part, label, count) in enumerate(zip(parts, labels, counts, strict=False)):
        part |= {"kind": "rating", "opacity": f"{(at + 1) / len(parts):.2f}", "title": f"{label}: {count:,}"}
    return {"parts": parts}


def _stack(counts: Iterable[int]) -> list[dict[str, str]]:
    edges = list(accumulate(counts, initial=0))
    total = edges[-1] or 1
    return [{"x": f"{start / total:.2%}", "width": f"{(end - start) / total:.2%}"} for start, end in pairwise(edges)]


@register.filter
def paired(first: Iterable[Any], second: Iterable[Any]) -> list[tuple[Any, Any]]:
    return list(zip(first, second, strict=False))


@register.filter
def signed(value: float | None) -> str:
    return wording.decimal(value, 2, "+")


@register.inclusion_tag("console/parts/timeline.html")
def timeline(found: dict[str, Any], noun: str) -> dict[str, Any]:
    counts, most = found["counts"], max(found["counts"])
    starts = [
        datetime.fromtimestamp((found["start_ms"] + n * found["width_ms"]) / 1000, UTC) for n in range(len(counts))
    ]
    bars = [
        {"x": n, "y": 100 - 100 * count / most, "height": 100 * count / most, "count": count, "start": starts[n]}
        for n, count in enumerate(counts)
    ]
    return {"bars": bars, "slots": max(len(bars), NARROWEST_TIMELINE), "most": most, "per": found["per"], "noun": noun}


@register.inclusion_tag("console/parts/tabs.html", takes_context=True)
def study_tabs(context: template.Context) -> dict[str, Any]:
    tabs = [
        {
            "label": label,
            "url": reverse(f"console:{name}", args=[context["study"].slug]),
            "current": name == context.get("tab"),
        }
        for name, label in TABS.items()
    ]
    return {"tabs": tabs}
