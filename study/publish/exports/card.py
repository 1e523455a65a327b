"""The dataset card: what a reader needs to judge, cite and reuse a study's data."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from analysis.exhibits import tables
from analysis.exhibits.markup import escape_markdown, to_markdown
from analysis.summary import Summary
from analysis.wording import counted
from study.models import Consent, Method
from study.publish.exports.contents import Contents
from study.publish.exports.schema import TABLES
from study.publish.privacy import public
from study.publish.protocol import Protocol, protocol_of
from study.queries.shareable import shareable_outputs

_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M")


@dataclass(frozen=True)
class Facts:
    """`methods` pairs each method's name with its provenance. `days` are those of the first and the last vote.

    `wordings` holds each version of the instructions and consent text that the dataset's raters read, oldest first.
    """

    contents: Contents
    protocol: Protocol
    methods: list[tuple[str, dict[str, Any]]]
    days: tuple[str, str]
    wordings: list[Consent]

    @property
    def headline(self) -> str:
        votes = self.contents.votes
        methods = len({*votes["left"].unique(), *votes["right"].unique()})
        who = "simulated rater" if self.contents.study.rules.simulated else "rater"
        return (
            f"{counted(votes.height, 'side-by-side vote')} by {counted(votes['rater'].n_unique(), who)} on "
            f"{counted(methods, 'text-to-image method')} and {counted(votes['prompt'].n_unique(), 'prompt')}."
        )


def facts_of(contents: Contents) -> Facts:
    """Call this within the consistent read that `contents` came from."""
    times = contents.votes["answered_at"]
    first, last = (f"{datetime.fromtimestamp(times[at] / 1000, UTC):%Y-%m-%d}" for at in (0, -1))
    study, votes = contents.study, contents.votes
    voters = set(votes["rater_id"].unique())
    methods = [(method.name, _provenance(method)) for method in study.methods.all()]
    read = {consent for rater, consent in study.raters.values_list("id", "consent") if rater in voters}
    wordings = list(study.consents.filter(pk__in=read).order_by("version"))
    return Facts(contents, protocol_of(study, votes), methods, (first, last), wordings)


def _provenance(method: Method) -> dict[str, Any]:
    about = {"kind": method.kind} | method.settings | ({"revision": method.revision} if method.revision else {})
    outputs = shareable_outputs(method.study).filter(method=method).order_by("prompt__position")
    first = outputs.select_related("candidate").first()
    if first:
        about |= {"versions": first.candidate.provenance.get("versions")}
        about |= {"scorer": first.selection["scorer"]} if first.selection else {}
    return public({key: value for key, value in about.items() if value not in (None, "")})


def card(facts: Facts) -> str:
    rules, results = facts.contents.study.rules, facts.protocol.results
    blocks = [
        _front_matter(facts),
        f"# {escape_markdown(rules.title)}",
        f"{facts.headline} Collected with Diptych from {facts.days[0]} to {facts.days[1]}.",
        *(f"**{escape_markdown(caveat)}**" for caveat in results.warnings + results.caveats),
        "## Results",
        *_results(results.summary),
        "## Protocol",
        *_protocol(facts),
        "## Methods",
        *(block for name, about in facts.methods for block in _method(name, about, results.missing[name])),
        "## Sources and licences",
        *_sources(facts.contents),
        "## Tables",
        *_tables(facts.contents),
    ]
    return "\n\n".join(blocks) + "\n"


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def _license(license: str) -> list[str]:
    """The Hub knows licences by their identifiers, in lower case."""
    known = re.fullmatch(r"[\w.+-]+", license, re.ASCII)
    return [f"license: {json.dumps(license.lower() if known else 'other')}"] if license else []


def _front_matter(facts: Facts) -> str:
    study = facts.contents.study
    lines = [
        f"pretty_name: {json.dumps(study.slug)}",
        *_license(study.rules.license),
        "task_categories: [text-to-image]",
        f"tags: [diptych, {'synthetic' if study.rules.simulated else 'human-feedback'}]",
        f"size_categories: [{_SIZES[max(0, len(str(facts.contents.votes.height)) - 3)]}]",
        "configs:",
    ]
    for table in TABLES:
        lines += [f"- config_name: {table}", "  data_files:", "  - split: train", f"    path: {table}/train-*"]
        if table == "votes":
            lines.append("  default: true")
    return "\n".join(["---", *lines, "---"])


def _results(summary: Summary) -> list[str]:
    shown = [table for table in (tables.comparisons(summary), tables.ranking(summary)) if table.data.height]
    return [
        f"These rest on {counted(summary.votes, 'vote')} by {counted(summary.raters or 0, 'rater')}.",
        *(to_markdown(table).strip() for table in shown),
        *(escape_markdown(note) for note in summary.notes if not any(note in table.caption for table in shown)),
    ]


def _protocol(facts: Facts) -> list[str]:
    rows = {}
    for number, wording in enumerate(facts.wordings, 1):
        which = f", version {number}" if len(facts.wordings) > 1 else ""
        rows[f"Instructions{which}"] = escape_markdown(wording.instructions)
        rows[f"Consent text{which}"] = escape_markdown(wording.text)
    return [
        escape_markdown(facts.protocol.account()),
        _table(["Shown to raters", "Text"], rows.items()),
        "Excluded votes are kept and marked. Attention checks, previews and votes that raters erased are not here.",
    ]


def _method(name: str, about: dict[str, Any], missing: dict[str, int]) -> list[str]:
    rows = [
        (
            escape_markdown(key),
            escape_markdown(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)),
        )
        for key, value in about.items()
    ]
    rows += [(f"images {reason}", f"{number:,}") for reason, number in sorted(missing.items())]
    return [f"### {escape_markdown(name)}", _table(["Setting", "Value"], rows)]


def _sources(contents: Contents) -> list[str]:
    pool, rules = contents.study.pool, contents.study.rules
    rows = {
        "Creator": escape_markdown(rules.creator) or "Not stated",
        "Licence of the dataset": escape_markdown(rules.license) or "Not stated",
        "Prompts in the pool": f"{contents.prompts.height:,}",
        "Source of the prompts": escape_markdown(pool.credit) or "Not stated",
        "Licence of the prompts": escape_markdown(pool.licence) or "Not stated",
    }
    return [
        _table(["Item", "Value"], rows.items()),
        "The images are subject to the terms of the models that made them.",
    ]


def _tables(contents: Contents) -> list[str]:
    blocks = [
        "```python\nfrom datasets import load_dataset\n\n"
        'votes = load_dataset("PATH_OR_HUB_ID", "votes", split="train")\n'
        'images = load_dataset("PATH_OR_HUB_ID", "images", split="train")\n```',
        " ".join([f"There are {counted(contents.images.height, 'image')}, each stored once.", *contents.notes]),
    ]
    for table, columns in TABLES.items():
        rows = ((f"`{column}`", description) for column, (_, description) in columns.items())
        blocks += [f"### `{table}`", _table(["Column", "Meaning"], rows)]
    return blocks
