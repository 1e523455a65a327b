"""Template filters for numbers, and the geometry of the small charts."""

import json
from datetime import UTC, datetime
from typing import Any

from django import template
from django.urls import reverse
from django.utils import timezone
from django.utils.timesince import timesince

from analysis import wording
from study.config.job_kinds import KINDS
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
def as_json(value: Any) -> str:
    return json.dumps(value, indent=1, ensure_ascii=False)


@register.inclusion_tag("console/parts/rate.html")
def rate_bar(rate: float | None, limits: list[float] | None) -> dict[str, Any]:
    if rate is None or not limits:
        return {}
    low, high = limits
    return {"rate": f"{rate:.2%}", "low": f"{low:.2%}", "width": f"{high - low:.2%}"}


@register.inclusion_tag("console/parts/timeline.html")
def timeline(found: dict[str, Any]) -> dict[str, Any]:
    counts, most = found["counts"], max(found["counts"])
    starts = [
        datetime.fromtimestamp((found["start_ms"] + n * found["width_ms"]) / 1000, UTC) for n in range(len(counts))
    ]
    bars = [
        {"x": n, "y": 100 - 100 * count / most, "height": 100 * count / most, "count": count, "start": starts[n]}
        for n, count in enumerate(counts)
    ]
    return {"bars": bars, "slots": max(len(bars), NARROWEST_TIMELINE), "most": most, "per": found["per"]}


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
