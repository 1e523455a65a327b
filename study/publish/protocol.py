"""The methods paragraph: what a paper should say of its study (Otani et al. 2023), filled from the records."""

from importlib.metadata import version
from pathlib import PurePath
from statistics import median
from typing import Any

import polars as pl

from analysis.findings import Findings
from analysis.wording import counted, decimal, level, listed, percent, span
from study.actions.queueing import candidates_from
from study.models import Method, Study
from study.publish.report.records import Records
from study.queries.caveats import caveats

MOST_LISTED = 12
RECRUITMENT_GAP = "[Say here how raters were recruited and paid.]"


def paragraph(study: Study, records: Records, findings: Findings) -> str:
    sentences = [
        *caveats(study),
        *_materials(study, records, findings),
        *_procedure(study),
        *_raters(study, records, findings),
        *_screening(study, records),
        *_statistics(study, findings),
    ]
    return " ".join(" ".join(sentences).split())


def describe(method: Method, methods: list[Method]) -> str:
    """A method's recipe in words. Of a folder on the researcher's disk, only the last part is named."""
    if method.kind == Method.IMPORT:
        return method.settings["description"].rstrip(".") or "imported images"
    if method.kind == Method.SELECT:
        sources = [other for other in methods if other.name in method.sources]
        fields = [f"{candidates_from(method, source) or 'all'} candidates from {source.name}" for source in sources]
        return f"the best by {method.settings['scorer']} of {listed(fields, len(fields))}"
    settings = {name: value for name, value in method.settings.items() if value not in (None, "", [], {})}
    settings["revision"] = method.revision[:12] or settings.get("revision")
    model = _value(settings.pop("model", ""))
    details = (f"{name.replace('_', ' ')} {_value(value)}" for name, value in settings.items() if value is not None)
    return ", ".join([f"{method.kind} on {model}", *details])


def _value(value: Any) -> str:
    return PurePath(value).name if isinstance(value, str) and PurePath(value).is_absolute() else str(value)


def _materials(study: Study, records: Records, findings: Findings) -> list[str]:
    methods = [f"{method.name} ({describe(method, records.methods)})" for method in records.methods]
    pool = study.pool
    origin = "" if pool.source != pool.credit else f" from the pool “{pool}”"
    origin += f" ({pool.credit.rstrip('.')})" if pool.credit else ""
    sentences = [
        f"We compared {counted(len(methods), 'method')} on {counted(records.prompts, 'prompt')}{origin}: "
        f"{listed(methods, len(methods))}."
    ]
    if lacking := [f"{sum(why.values()):,} for {method}" for method, why in records.missing.items() if why]:
        sentences.append(f"Pairs that lacked an image were left out (images missing: {listed(lacking, len(lacking))}).")
    if same := sum(identical for identical, _ in records.design["identical"].values()):
        pairs = sum(pairs for _, pairs in records.design["identical"].values())
        sentences.append(
            f"In {same:,} of the {pairs:,} pairs both methods gave the same image; these were not shown, and count as "
            "even in the overall win rate."
        )
    return sentences


def _procedure(study: Study) -> list[str]:
    rules = study.rules
    options = ["the left image", "the right image"]
    options += ["“Equally good”"] * rules.voting.allow_ties + ["“Both bad”"] * rules.voting.allow_both_bad
    size = f" at {study.canvas[0]}×{study.canvas[1]} pixels" if study.canvas else ""
    return [
        f"Using Diptych {version('diptych')}, raters saw a prompt and two unlabelled images{size}, on sides drawn at "
        f"random, and answered “{rules.question}” by choosing {', '.join(options[:-1])} or {options[-1]}.",
        f"Prompts were dealt least-seen first; nobody saw a pair twice, or more than {counted(rules.quota, 'pair')}.",
    ]


def _spread(counts: pl.Series) -> str:
    values = counts.to_list()
    return f"a median of {median(values):g} (range {min(values):,}–{max(values):,})"


def _raters(study: Study, records: Records, findings: Findings) -> list[str]:
    summary, votes = findings.summary, records.votes.remove("excluded")
    recruitment = study.rules.recruitment or ("" if study.rules.simulated else RECRUITMENT_GAP)
    sentences = [recruitment + "." * recruitment[-1:].isalnum()]
    if votes.is_empty():
        return [*sentences, "There are no votes to count."]
    sides = [pl.col(side).to_physical() for side in ("left", "right")]
    per_pair = votes.group_by("prompt_id", first=pl.min_horizontal(sides), second=pl.max_horizontal(sides)).len()
    sentences.append(
        f"The results rest on {counted(summary.votes, 'vote')} by {counted(summary.raters or 0, 'rater')}, with "
        f"{_spread(votes['rater_id'].value_counts()['count'])} per rater and {_spread(per_pair['len'])} per pair over "
        f"{counted(per_pair.height, 'pair')}."
    )
    if times := votes["response_ms"].drop_nulls().to_list():
        sentences.append(f"The median time per vote was {median(times) / 1000:.1f} s.")
    if findings.agreement.alpha is not None:
        sentences.append(
            f"Krippendorff's α was {decimal(findings.agreement.alpha)} over the "
            f"{counted(findings.agreement.items, 'pair')} that two or more raters judged."
        )
    return sentences


def _screening(study: Study, records: Records) -> list[str]:
    sentences = ["No attention checks were used."]
    if checks := study.rules.checks:
        sentences = [
            f"Each rater met up to {counted(checks.count, 'attention check')}; the rule, fixed before voting began, "
            f"was to exclude anyone who missed {checks.exclude_after} or more."
        ]
    excluded = records.votes.filter("excluded")
    if raters := excluded["rater_id"].n_unique():
        by_choice = excluded.filter(pl.col("rater_id").is_in(records.dismissed))["rater_id"].n_unique()
        sentences.append(
            f"We excluded {counted(raters, 'further rater')} ({counted(excluded.height, 'vote')})"
            + f", including {by_choice:,} by our own decision rather than by a rule" * bool(by_choice)
            + "."
        )
    else:
        sentences.append("No votes were excluded.")
    if checks:
        failed = records.checks.filter(pl.col("checks_missed") >= checks.exclude_after)["rater"].to_list()
        if kept := records.votes.filter(~pl.col("excluded"), pl.col("rater").is_in(failed))["rater"].n_unique():
            sentences.append(f"We kept {counted(kept, 'rater')} whom the rule would have excluded.")
    if records.withdrawn:
        sentences.append(f"{counted(records.withdrawn, 'rater')} withdrew, which erased their votes.")
    return sentences


def _statistics(study: Study, findings: Findings) -> list[str]:
    summary = findings.summary
    sentences = [
        f"Win rates leave out ties. Their {level(summary.alpha)} intervals are Wilson intervals with a CR2 variance "
        "clustered by rater and by prompt (Cameron, Gelbach and Miller 2011; Bell and McCaffrey 2002) and an allowance "
        "for inattentive raters, and p-values are "
        f"adjusted by Holm's method over {counted(len(summary.comparisons), 'comparison')}."
    ]
    if study.rules.voting.adaptive:
        sentences.append(
            f"A comparison stopped receiving votes once it was decided, within a budget of "
            f"{study.rules.voting.target_votes:,} votes; stopping early tends to overstate win rates slightly."
        )
    elif summary.live:
        sentences.append("The study had not closed when this was written.")
    if summary.live:
        sentences.append("Intervals and p-values are therefore widened to hold under repeated looks (Robbins 1970).")
    effects = [
        f"{percent(each.overall_win_rate)} {span(each.overall_ci, scale=100)} for {each.a} against {each.b}"
        for each in summary.comparisons
        if each.overall_win_rate is not None
    ]
    if 0 < len(effects) <= MOST_LISTED:
        sentences.append(f"The overall win rate was {listed(effects, MOST_LISTED)}.")
    return sentences
