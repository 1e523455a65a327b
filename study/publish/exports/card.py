"""The dataset card: what a reader needs to judge, cite and reuse a study's data."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from analysis.exhibits.markup import escape_markdown, to_markdown
from analysis.results import Results
from analysis.wording import counted
from study.models import Consent, Method
from study.publish.exports.contents import Contents
from study.publish.exports.schema import Columns, tables_of
from study.publish.headlines import by_source, headlines
from study.publish.privacy import public
from study.publish.protocol import Protocol, protocol_of, words
from study.queries.shareable import shareable_outputs
from study.queries.votes import methods_in

_SIZES = ("n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M")


@dataclass(frozen=True)
class Facts:
    """`methods` pairs each method's name with its provenance.

    `days` are those of the first and the last vote on this site, if it has any. `updated` also goes by the imports.
    `wordings` holds each version of the instructions and consent text that the dataset's raters read, oldest first.
    """

    contents: Contents
    protocol: Protocol
    tables: dict[str, Columns]
    methods: list[tuple[str, dict[str, Any]]]
    days: list[str]
    updated: str
    wordings: list[Consent]

    @property
    def headline(self) -> str:
        votes, rules = self.contents.votes, self.contents.study.rules
        summary, noun = self.protocol.results.summary, words.trial(rules)
        noun = {"vote": "side-by-side vote", "trial": "vote"}.get(noun, noun)
        who = "simulated rater" if rules.simulated else "rater"
        raters, prompts = (votes[name].drop_nulls().n_unique() for name in ("rater", "prompt"))
        criteria = f", over {len(rules.asked)} criteria" if len(rules.asked) > 1 else ""
        return (
            f"{counted(summary.votes + summary.excluded_votes, noun)} by {counted(raters, who)} on "
            f"{counted(len(methods_in(votes)), 'text-to-image method')} and {counted(prompts, 'prompt')}{criteria}."
        )


def facts_of(contents: Contents) -> Facts:
    """Call this within the consistent read that `contents` came from."""
    study, votes = contents.study, contents.own
    times = votes["answered_at"].gather([0, -1] if votes.height else [])
    days = [f"{datetime.fromtimestamp(time / 1000, UTC):%Y-%m-%d}" for time in times]
    updated = max([*days, *(f"{each.created_at:%Y-%m-%d}" for each in study.vote_imports.all())])
    voters = set(votes["rater_id"].unique())
    methods = [(method.name, _provenance(method)) for method in study.methods.all()]
    read = {consent for rater, consent in study.raters.values_list("id", "consent") if rater in voters}
    wordings = list(study.consents.filter(pk__in=read).order_by("version"))
    tables = tables_of(study.rules, contents.rows(contents.votes.head(1)).columns)
    return Facts(contents, protocol_of(study, votes), tables, methods, days, updated, wordings)


def _provenance(method: Method) -> dict[str, Any]:
    about = {"kind": method.kind} | method.settings | ({"revision": method.revision} if method.revision else {})
    outputs = shareable_outputs(method.study).filter(method=method).order_by("prompt__position", "sample")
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
        facts.headline + (f" Collected with Diptych from {' to '.join(facts.days)}." if facts.days else ""),
        *(f"**{escape_markdown(caveat)}**" for caveat in results.warnings + results.caveats),
        "## Results",
        *_results(results),
        "## Protocol",
        *_protocol(facts),
        "## Methods",
        *(block for name, about in facts.methods for block in _method(name, about, results.missing[name])),
        "## Sources and licences",
        *_sources(facts.contents),
        "## Tables",
        *_tables(facts.contents, facts.tables),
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
    for table in facts.tables:
        lines += [f"- config_name: {table}", "  data_files:", "  - split: train", f"    path: {table}/train-*"]
        if table == "votes":
            lines.append("  default: true")
    return "\n".join(["---", *lines, "---"])


def _results(found: Results) -> list[str]:
    summary = found.summary
    shown = headlines(summary)
    return [
        f"These rest on {counted(summary.votes, 'vote')} by {counted(summary.raters or 0, 'rater')}.",
        *(to_markdown(table).strip() for table in shown),
        *(escape_markdown(note) for note in summary.notes if not any(note in table.caption for table in shown)),
        *(["### By source"] if found.sources else []),
        *(to_markdown(table).strip() for table in by_source(found)),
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
        "The images are subject to the terms of the models that made them."
        + (" The reference images are subject to those of their own source." if rules.shows_reference else ""),
    ]


def _tables(contents: Contents, tables: dict[str, Columns]) -> list[str]:
    blocks = [
        "```python\nfrom datasets import load_dataset\n\n"
        'votes = load_dataset("PATH_OR_HUB_ID", "votes", split="train")\n'
        'images = load_dataset("PATH_OR_HUB_ID", "images", split="train")\n```',
        " ".join([f"There are {counted(contents.images.height, 'image')}, each stored once.", *contents.notes]),
    ]
    for table, columns in tables.items():
        rows = ((f"`{column}`", description) for column, (_, description) in columns.items())
        blocks += [f"### `{table}`", _table(["Column", "Meaning"], rows)]
    return blocks
