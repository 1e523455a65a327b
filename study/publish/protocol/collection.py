"""How the votes were collected: the task, the raters, their screening, and how the study came to end."""

from collections.abc import Iterator
from statistics import median

import polars as pl

from analysis.results import Results
from analysis.wording import counted, decimal, listed, percent
from study.models import Rater, Study
from study.queries import answers, canvas
from study.queries.course import TARGET, Step, changes
from study.queries.screening import check_tallies, exclusions

OPTIONS = {"left": "the left image", "right": "the right image", "tie": "“Equally good”", "both_bad": "“Both bad”"}
RECRUITMENT_GAP = "[Say here how raters were recruited and paid.]"


def procedure(study: Study, counted_votes: pl.DataFrame) -> Iterator[str]:
    options = [OPTIONS[choice] for choice in answers.offered(study.criteria.get())]
    sizes = canvas.shown_sizes(study)
    size = f" at {sizes}" if sizes else ""
    yield (
        f"Raters saw a prompt and two unlabelled images{size}, on sides drawn at random, and answered "
        f"“{study.rules.question}” by choosing {', '.join(options[:-1])} or {options[-1]}."
    )
    yield canvas.native_sizes(study, {*counted_votes["left"].unique(), *counted_votes["right"].unique()})
    yield "Prompts were dealt least-seen first, and nobody saw a pair twice."
    voters = set(counted_votes["rater_id"].unique())
    wordings = {words for pk, words in study.raters.values_list("id", "consent__instructions") if pk in voters}
    if len(wordings) > 1:
        yield f"The instructions changed during the study, and raters read one of {len(wordings):,} versions."


def _spread(counts: pl.Series, noun: str) -> str:
    values = counts.to_list()
    if min(values) == max(values):
        return f"{values[0]:,} per {noun}"
    middle = f"{median(values):,.1f}".removesuffix(".0")
    return f"a median of {middle} (range {min(values):,}–{max(values):,}) per {noun}"


def raters(study: Study, counted_votes: pl.DataFrame, found: Results) -> Iterator[str]:
    summary = found.summary
    recruitment = study.rules.recruitment or ("" if study.rules.simulated else RECRUITMENT_GAP)
    yield f"{recruitment}." if recruitment[-1:].isalnum() else recruitment
    if counted_votes.is_empty():
        yield "There are no votes to count."
        return
    sides = [pl.col(side).to_physical() for side in ("left", "right")]
    per_pair = counted_votes.group_by("prompt_id", a=pl.min_horizontal(sides), b=pl.max_horizontal(sides)).len()
    per_rater = counted_votes.group_by("rater_id").len()
    yield (
        f"The results rest on {counted(summary.votes, 'vote')} by {counted(per_rater.height, 'rater')} on "
        f"{counted(per_pair.height, 'pair')}, with {_spread(per_rater['len'], 'rater')} and "
        f"{_spread(per_pair['len'], 'pair')}."
    )
    if len(answers.offered(study.criteria.get())) > len(answers.SIDES):
        ties, bad = (sum(getattr(each, name) for each in summary.comparisons) for name in ("ties", "both_bad"))
        of_which = f", including {percent(bad / summary.votes)} “Both bad”" if bad else ""
        yield f"Of the votes, {percent(ties / summary.votes)} were ties{of_which}."
    times = counted_votes["response_ms"].drop_nulls().to_list()
    if times:
        yield f"The median time per vote was {median(times) / 1000:.1f} seconds."
    if found.agreement and found.agreement.alpha is not None:
        yield (
            f"Krippendorff's α was {decimal(found.agreement.alpha)} over the "
            f"{counted(found.agreement.items, 'pair')} that two or more raters judged."
        )


def screening(study: Study, counted_votes: pl.DataFrame, found: Results) -> Iterator[str]:
    checks, tallies = study.rules.checks, check_tallies(study)
    voters = set(counted_votes["rater_id"].unique())
    if checks:
        met = [tallies[pk] for pk in voters if pk in tallies]
        yield (
            f"The raters whose votes count missed {sum(each.missed for each in met):,} of "
            f"{counted(sum(each.answered for each in met), 'attention check')}. The rule, fixed before voting began, "
            f"was to exclude anyone who missed {checks.exclude_after} or more."
        )
        kept = sum(each.missed >= checks.exclude_after for each in met)
        if kept:
            yield f"We kept {counted(kept, 'rater')} whom the rule would have excluded."
        unchecked = len(voters) - sum(each.answered >= checks.exclude_after for each in met)
        if unchecked:
            yield f"For {counted(unchecked, 'rater')}, too few checks came up for the rule to apply."
    else:
        yield "No attention checks were used."
    if found.excluded.raters:
        decided = study.raters.filter(decision=Rater.Decision.EXCLUDED).values_list("id", flat=True)
        by_us = len(exclusions(study).keys() & set(decided))
        how = f", including {by_us:,} by our own decision rather than by a rule" if by_us else ""
        how = " by our own decision" if by_us == found.excluded.raters else how
        yield (
            f"We excluded {counted(found.excluded.raters, 'further rater')} "
            f"({counted(found.excluded.votes, 'vote')}){how}."
        )
    else:
        yield "No votes were excluded."
    withdrawn = study.raters.filter(preview=False, withdrawn_at__isnull=False).count()
    if withdrawn:
        yield f"Another {counted(withdrawn, 'rater')} withdrew, which erased their votes."


def _target(votes: int | None) -> str:
    return "none" if votes is None else f"{votes:,}"


def stopping(study: Study, steps: list[Step], found: Results) -> Iterator[str]:
    """Numbers of votes are those that count today."""
    votes, voting = found.summary.votes, study.rules.voting
    closed = study.state == Study.State.CLOSED
    last_close = max((at for at, step in enumerate(steps) if step.closes), default=-1) if closed else -1
    during = steps[: last_close + 1] if closed else steps
    for step in during:
        if changes(step.event, TARGET) and step.cast:
            yield (
                f"After {counted(step.counted, 'vote')}, we changed the target from "
                f"{_target(step.event.before['voting.target_votes'])} to {_target(step.target)}."
            )
    reopenings = [f"{step.counted:,}" for step in during if step.reopens and step.cast]
    if reopenings:
        yield f"The study was closed and reopened after {listed(reopenings, len(reopenings))} of the votes."
    target = during[-1].target if closed and during else voting.target_votes
    if voting.adaptive:
        decided = study.comparisons.filter(decided=True).count()
        yield (
            f"A comparison stopped receiving votes once it was decided, within a budget of {_target(target)} votes. "
            + (f"That happened to {decided:,}, whose win rates may be slightly overstated." if decided else "None was.")
        )
    elif target and closed and votes >= target:
        yield f"The study reached its target of {counted(target, 'vote')}."
    elif target and closed:
        yield f"The study ended with {votes:,} counted of the {target:,} votes that were its target."
    if not closed:
        yield "The study had not closed when this was written."
