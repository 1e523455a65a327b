"""What raters saw, and what they were asked."""

from collections.abc import Iterator

import polars as pl

from analysis.wording import counted
from study.config import lineups
from study.config.criteria import GRADED, RANK, SCALE, Asked
from study.config.rules import Rules
from study.models import Item, Slot, Study
from study.publish.protocol import words
from study.queries import canvas
from study.queries.votes import has_samples, methods_in

NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def procedure(study: Study, counted_votes: pl.DataFrame) -> Iterator[str]:
    rules, sizes = study.rules, canvas.shown_sizes(study)
    first, *others = rules.asked
    if others:
        yield (
            f"Raters saw {_images(rules, sizes)} and answered {NUMBERS[len(rules.asked)]} questions about "
            f"{'it' if rules.voting.methods_per_trial == 1 else 'them'}, always in the same order."
        )
        for each in rules.asked:
            beside = ("with" if each.show_prompt else "without") + " the prompt"
            beside += f" {'and' if each.show_prompt else 'but with'} the reference image" * each.show_reference
            yield f"For {each.name}, {beside}, they answered {_answer(each, rules)}."
    else:
        seen = ["a prompt"] * first.show_prompt + ["a reference image"] * first.show_reference
        shown = words.each_of([*seen, _images(rules, sizes)])
        yield f"Raters saw {shown} and answered {_answer(first, rules)}."
        yield "" if first.show_prompt else "The prompt was not shown."
    yield from _samples(rules)
    yield from _lineups(study, methods_in(counted_votes))
    yield canvas.native_sizes(study, methods_in(counted_votes))
    item = words.item(rules)
    yield f"Prompts were dealt least-seen first, and nobody saw {'an' if item == 'image' else 'a'} {item} twice."
    voters = set(counted_votes["rater_id"].unique())
    wordings = {text for pk, text in study.raters.values_list("id", "consent__instructions") if pk in voters}
    if len(wordings) > 1:
        yield f"The instructions changed during the study, and raters read one of {len(wordings):,} versions."


def _images(rules: Rules, sizes: str) -> str:
    count = rules.voting.methods_per_trial
    images = f"{NUMBERS[count]} unlabelled {words.picture(rules)}{'s' * (count > 1)}{sizes and f' at {sizes}'}"
    return images + {1: "", 2: ", on sides drawn at random,"}.get(count, ", in an order drawn at random,")


def _answer(criterion: Asked, rules: Rules) -> str:
    voting, picture = rules.voting, words.picture(rules)
    if criterion.kind == SCALE:
        how = "choosing " + words.one_of([f"“{label}” ({number})" for number, label in enumerate(criterion.labels, 1)])
    elif criterion.kind == RANK:
        how = f"ranking the {picture}s from best to worst"
    elif criterion.kind == GRADED:
        how = f"calling one {picture} much better or slightly better, or the two equally good"
    else:
        sides = [f"the left {picture}", f"the right {picture}"]
        even = list(words.even_answers(rules).values())
        how = "choosing " + words.one_of((sides if voting.methods_per_trial == 2 else [f"one {picture}"]) + even)
    return f"“{criterion.question}” by {how}"


def _samples(rules: Rules) -> Iterator[str]:
    samples = counted(rules.voting.samples, "sample")
    if rules.voting.grid:
        yield f"A grid held {samples} of the prompt from one method."
    elif has_samples(rules):
        meeting = ", and the nth of one method met the nth of another" * (rules.voting.methods_per_trial > 1)
        yield f"Each method was to give {samples} of each prompt{meeting}."


def _lineups(study: Study, voted: set[str]) -> Iterator[str]:
    size = study.rules.voting.methods_per_trial
    if size <= 2:
        return
    if len(voted) > size:
        groups = list(study.arms().values())
        balanced = list(study.arms(retired=False).values()) == groups and lineups.is_balanced(groups, list(voted), size)
        equally = ", so that every two shared equally many" if balanced else ""
        yield f"The methods met in {counted(len(groups), 'group')} of {NUMBERS[size]}{equally}."
    twins = Slot.objects.filter(item__study=study, item__status=Item.Status.LIVE, same_as__isnull=False)
    sets = twins.values("item").distinct().count()
    if sets:
        yield (
            f"In {counted(sets, 'set')} some methods gave the same {words.picture(study.rules)}, which was shown once; "
            "its answer counts for each of them."
        )
