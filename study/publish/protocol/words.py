"""What to call things in each kind of study."""

from analysis.wording import listed
from study.config.criteria import RANK, SCALE
from study.config.rules import Rules
from study.queries.answers import BOTH_BAD, TIE


def trial(rules: Rules) -> str:
    """One rater's answer to one item. With several criteria that is several votes."""
    first, *others = rules.asked
    return "trial" if others else {RANK: "ranking", SCALE: "rating"}.get(first.kind, "vote")


def picture(rules: Rules) -> str:
    """What one method shows in a trial."""
    return "grid" if rules.voting.grid else "image"


def item(rules: Rules) -> str:
    """What all the methods of a trial show together."""
    return {1: picture(rules), 2: "pair"}.get(rules.voting.methods_per_trial, "set")


def even_answers(rules: Rules) -> dict[str, str]:
    """The buttons beside the images of a choice, as the vote page names them in English."""
    voting = rules.voting
    names = ("Equally good", "Both bad" if voting.methods_per_trial == 2 else "All bad")
    buttons = zip((TIE, BOTH_BAD), names, (voting.allow_ties, voting.allow_both_bad), strict=True)
    return {answer: f"“{name}”" for answer, name, offered in buttons if offered}


def each_of(names: list[str]) -> str:
    return listed(names, len(names))


def one_of(options: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(options[:-1]), options[-1]]))


def under(criterion: str | None) -> str:
    return f" on {criterion}" if criterion else ""
