"""How the votes were collected: the raters, their screening, and how the study came to end."""

from collections.abc import Iterator
from statistics import median

import polars as pl

from analysis.results import Results
from analysis.wording import counted, decimal, listed, percent
from study.config.criteria import CHOICE, GRADED
from study.models import Rater, Study
from study.publish.protocol import words
from study.queries.answers import BOTH_BAD, TIE
from study.queries.course import PER_PAIR, TARGET, Step, changes
from study.queries.pairs import pairs_of
from study.queries.screening import check_tallies, exclusions
from study.queries.votes import PICK, kind_of

RECRUITMENT_GAP = "[Say here how raters were recruited and paid.]"


def _spread(counts: pl.Series, noun: str) -> str:
    values = counts.to_list()
    if min(values) == max(values):
        return f"{values[0]:,} per {noun}"
    middle = f"{median(values):,.1f}".removesuffix(".0")
    return f"a median of {middle} (range {min(values):,}–{max(values):,}) per {noun}"


def raters(study: Study, trials: pl.DataFrame, found: Results) -> Iterator[str]:
    """Here and below, `trials` has one row for each trial that counts."""
    rules = study.rules
    recruitment = rules.recruitment or ("" if rules.simulated else RECRUITMENT_GAP)
    yield f"{recruitment}." if recruitment[-1:].isalnum() else recruitment
    if trials.is_empty():
        yield f"There are no votes {'from our own raters ' if study.vote_imports.exists() else ''}to count."
        return
    per_item, per_rater, item = trials.group_by("item_id").len(), trials.group_by("rater_id").len(), words.item(rules)
    whose = "Our own results" if study.vote_imports.exists() else "The results"
    answers = f" ({counted(found.summary.votes, 'vote')} over all criteria)" if len(rules.asked) > 1 else ""
    yield (
        f"{whose} rest on {counted(trials.height, words.trial(rules))}{answers} by "
        f"{counted(per_rater.height, 'rater')} on {counted(per_item.height, item)}, with "
        f"{_spread(per_rater['len'], 'rater')} and {_spread(per_item['len'], item)}."
    )


def ties(study: Study, counted_votes: pl.DataFrame) -> Iterator[str]:
    rules = study.rules
    for each in rules.asked if counted_votes.height else ():
        kind = kind_of(each, rules)
        if kind != GRADED and not (each.kind == CHOICE and (rules.voting.allow_ties or rules.voting.allow_both_bad)):
            continue
        votes = counted_votes.filter(criterion=each.name) if rules.criteria else counted_votes
        if kind == PICK:
            votes = votes.group_by("trial").agg(tie=pl.col("picked").all(), bad=~pl.col("picked").any())
        else:
            votes = votes.select(tie=pl.col("choice") == TIE, bad=pl.col("choice") == BOTH_BAD)
        tie, bad = votes.select(pl.mean("tie", "bad")).row(0)
        of_which = f", including {percent(bad)} {words.even_answers(rules)[BOTH_BAD]}" if bad else ""
        which = words.under(each.name if len(rules.asked) > 1 else None)
        yield f"Of the votes{which}, {percent(tie + bad)} were ties{of_which}."


def quality(study: Study, trials: pl.DataFrame, found: Results) -> Iterator[str]:
    times = trials["response_ms"].drop_nulls().to_list()
    if times:
        yield f"The median time per {words.trial(study.rules)} was {median(times) / 1000:.1f} seconds."
    for criterion, agreement in found.agreements.items():
        if agreement.alpha is not None:
            level = "" if agreement.level == "nominal" else f" ({agreement.level})"
            which = words.under(criterion if len(found.agreements) > 1 else None)
            yield (
                f"Krippendorff's α{level}{which} was {decimal(agreement.alpha)} over the "
                f"{counted(agreement.items, 'item' if level or study.rules.voting.methods_per_trial != 2 else 'pair')} "
                "that two or more raters judged."
            )


def screening(study: Study, trials: pl.DataFrame, found: Results) -> Iterator[str]:
    checks, tallies = study.rules.checks, check_tallies(study)
    voters = set(trials["rater_id"].unique())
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


def stopping(study: Study, steps: list[Step], trials: pl.DataFrame) -> Iterator[str]:
    """Numbers of votes are those that count today."""
    votes, voting = trials.height, study.rules.voting
    vote, item = words.trial(study.rules), words.item(study.rules)
    closed = study.state == Study.State.CLOSED
    last_close = max((at for at, step in enumerate(steps) if step.closes), default=-1) if closed else -1
    during = steps[: last_close + 1] if closed else steps
    for step in during:
        for key, size in ((TARGET, "target"), (PER_PAIR, f"number of raters for each {item}")):
            if changes(step.event, key) and step.cast:
                yield (
                    f"After {counted(step.counted, vote)}, we changed the {size} from "
                    f"{_target(step.event.before[key])} to {_target(step.event.after[key])}."
                )
    reopenings = [f"{step.counted:,}" for step in during if step.reopens and step.cast]
    if reopenings:
        yield f"The study was closed and reopened after {listed(reopenings, len(reopenings))} of the {vote}s."
    target = during[-1].target if closed and during else voting.target_votes
    if voting.adaptive:
        decided = study.comparisons.filter(decided=True).count()
        yield (
            f"A comparison stopped receiving votes once it was decided, within a budget of {_target(target)} {vote}s. "
            + (f"That happened to {decided:,}, whose win rates may be slightly overstated." if decided else "None was.")
        )
    elif target and closed and votes >= target:
        yield f"The study reached its target of {counted(target, vote)}."
    elif target and closed:
        yield f"The study ended with {votes:,} counted of the {target:,} {vote}s that were its target."
    per_item = during[-1].per_pair if closed and during else voting.votes_per_pair
    if per_item:
        full = (trials.group_by("item_id").len()["len"] >= per_item).sum()
        shown = sum(items - identical for identical, items in pairs_of(study).items.values())
        yield f"Each {item} was to be judged by {counted(per_item, 'rater')}, and {full:,} of the {shown:,} were."
    if not closed:
        yield "The study had not closed when this was written."
