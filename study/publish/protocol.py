"""The one description of how a study was run, for the report's methods paragraph and the dataset card.

It says what a paper should say of its study (Otani et al. 2023).
"""

from dataclasses import dataclass
from importlib.metadata import version
from statistics import median

import polars as pl

from analysis.results import Results
from analysis.wording import counted, decimal, level, listed, percent, span
from study.models import Method, Rater, Study
from study.publish.privacy import public
from study.queries import answers, screening
from study.queries.missing_work import candidates_from
from study.queries.results import design, results

MOST_LISTED = 12
OPTIONS = {"left": "the left image", "right": "the right image", "tie": "“Equally good”", "both_bad": "“Both bad”"}
RECRUITMENT_GAP = "[Say here how raters were recruited and paid.]"


@dataclass(frozen=True)
class Protocol:
    """`results` holds the numbers that the sentences quote, and the caveats that must come before them."""

    results: Results
    sentences: list[str]

    def paragraph(self) -> str:
        """For a paper, whose authors must fill any gap."""
        return " ".join(" ".join([*self.results.caveats, *self.sentences]).split())

    def account(self) -> str:
        """For a page that shows the caveats apart, and is published as it is."""
        unstated = "How raters were recruited and paid is not stated."
        return " ".join(" ".join(unstated if each == RECRUITMENT_GAP else each for each in self.sentences).split())


def protocol_of(study: Study, votes: pl.DataFrame) -> Protocol:
    """Call this within the consistent read that `votes` came from."""
    found = results(study, votes)
    sentences = [
        *_materials(study, found),
        *_procedure(study),
        *_raters(study, votes, found),
        *_screening(study, votes),
        *_statistics(study, found),
    ]
    return Protocol(found, sentences)


def describe(method: Method, methods: list[Method]) -> str:
    """A method's recipe in words. Of a folder on the researcher's disk, only the last part is named."""
    if method.kind == Method.IMPORT:
        return method.settings["description"].rstrip(".") or "imported images"
    if method.kind == Method.SELECT:
        sources = [other for other in methods if other.name in method.sources]
        fields = [f"{candidates_from(method, source) or 'all'} candidates from {source.name}" for source in sources]
        return f"the best by {method.settings['scorer']} of {listed(fields, len(fields))}"
    settings = {name: value for name, value in public(method.settings).items() if value not in (None, "", [], {})}
    settings["revision"] = method.revision[:12] or settings.get("revision")
    model = settings.pop("model", "")
    details = (f"{name.replace('_', ' ')} {value}" for name, value in settings.items() if value is not None)
    return ", ".join([f"{method.kind} on {model}", *details])


def _materials(study: Study, found: Results) -> list[str]:
    stored = list(study.methods.all())
    methods = [f"{method.name} ({describe(method, stored)})" for method in stored]
    pool = study.pool
    origin = "" if pool.source != pool.credit else f" from the pool “{pool}”"
    origin += f" ({pool.credit.rstrip('.')})" if pool.credit else ""
    sentences = [
        f"We compared {counted(len(methods), 'method')} on {counted(pool.prompts.count(), 'prompt')}{origin}: "
        f"{listed(methods, len(methods))}."
    ]
    lacking = [f"{sum(why.values()):,} for {method}" for method, why in found.missing.items() if why]
    if lacking:
        sentences.append(f"Pairs that lacked an image were left out (images missing: {listed(lacking, len(lacking))}).")
    counts = design(study)["identical"].values()
    same, pairs = sum(identical for identical, _ in counts), sum(pairs for _, pairs in counts)
    if same:
        sentences.append(
            f"In {same:,} of the {pairs:,} pairs both methods gave the same image; these were not shown, and count as "
            "even in the overall win rate."
        )
    return sentences


def _procedure(study: Study) -> list[str]:
    rules = study.rules
    options = [OPTIONS[choice] for choice in answers.offered(study.criteria.get())]
    size = f" at {study.canvas[0]}×{study.canvas[1]} pixels" if study.canvas else ""
    return [
        f"Using Diptych {version('diptych')}, raters saw a prompt and two unlabelled images{size}, on sides drawn at "
        f"random, and answered “{rules.question}” by choosing {', '.join(options[:-1])} or {options[-1]}.",
        f"Prompts were dealt least-seen first; nobody saw a pair twice, or more than {counted(rules.quota, 'pair')}.",
    ]


def _spread(counts: pl.Series) -> str:
    values = counts.to_list()
    return f"a median of {median(values):g} (range {min(values):,}–{max(values):,})"


def _raters(study: Study, votes: pl.DataFrame, found: Results) -> list[str]:
    summary, votes = found.summary, votes.remove("excluded")
    recruitment = study.rules.recruitment or ("" if study.rules.simulated else RECRUITMENT_GAP)
    sentences = [f"{recruitment}." if recruitment[-1:].isalnum() else recruitment]
    if votes.is_empty():
        return [*sentences, "There are no votes to count."]
    sides = [pl.col(side).to_physical() for side in ("left", "right")]
    per_pair = votes.group_by("prompt_id", first=pl.min_horizontal(sides), second=pl.max_horizontal(sides)).len()
    sentences.append(
        f"The results rest on {counted(summary.votes, 'vote')} by {counted(summary.raters or 0, 'rater')}, with "
        f"{_spread(votes['rater_id'].value_counts()['count'])} per rater and {_spread(per_pair['len'])} per pair over "
        f"{counted(per_pair.height, 'pair')}."
    )
    times = votes["response_ms"].drop_nulls().to_list()
    if times:
        sentences.append(f"The median time per vote was {median(times) / 1000:.1f} s.")
    if found.agreement.alpha is not None:
        sentences.append(
            f"Krippendorff's α was {decimal(found.agreement.alpha)} over the "
            f"{counted(found.agreement.items, 'pair')} that two or more raters judged."
        )
    return sentences


def _screening(study: Study, votes: pl.DataFrame) -> list[str]:
    sentences = ["No attention checks were used."]
    checks = study.rules.checks
    if checks:
        sentences = [
            f"Each rater met up to {counted(checks.count, 'attention check')}; the rule, fixed before voting began, "
            f"was to exclude anyone who missed {checks.exclude_after} or more."
        ]
    excluded = votes.filter("excluded")
    raters = set(excluded["rater_id"])
    if raters:
        by_decision = raters & set(study.raters.filter(decision=Rater.Decision.EXCLUDED).values_list("id", flat=True))
        own = f", including {len(by_decision):,} by our own decision rather than by a rule" if by_decision else ""
        sentences.append(
            f"We excluded {counted(len(raters), 'further rater')} ({counted(excluded.height, 'vote')}){own}."
        )
    else:
        sentences.append("No votes were excluded.")
    if checks:
        failed = {pk for pk, tally in screening.check_tallies(study).items() if tally.missed >= checks.exclude_after}
        kept = failed & set(votes.remove("excluded")["rater_id"].unique())
        if kept:
            sentences.append(f"We kept {counted(len(kept), 'rater')} whom the rule would have excluded.")
    withdrawn = study.raters.filter(preview=False, withdrawn_at__isnull=False).count()
    if withdrawn:
        sentences.append(f"{counted(withdrawn, 'rater')} withdrew, which erased their votes.")
    return sentences


def _statistics(study: Study, found: Results) -> list[str]:
    summary = found.summary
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
