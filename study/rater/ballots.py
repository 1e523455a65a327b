"""One trial as a form, for every kind of criterion. The page's script swaps in parts that are rendered here too."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.http import QueryDict
from django.template.loader import render_to_string
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from study.actions import voting
from study.config.criteria import GRADED, MOST_CRITERIA, MOST_METHODS, RANK, SCALE, Question
from study.config.rules import Rules
from study.models import Criterion
from study.queries import answers
from study.rater import wording

PARTS = ("images", "answers", "flips")
ORDINALS = [gettext_lazy("1st"), gettext_lazy("2nd"), gettext_lazy("3rd")]
ORDINALS += [gettext_lazy("4th"), gettext_lazy("5th"), gettext_lazy("6th")]
ARROWS = {"left": ("ArrowLeft", "←"), "right": ("ArrowRight", "→")}
LONGEST_CHOICE = len("report_right")
LETTERS_ACROSS_A_PHONE = 40


class Card(NamedTuple):
    """What a form shows of a trial."""

    trial: str
    prompt: str
    images: Sequence[str]
    reference: str | None = None


class Progress(NamedTuple):
    """How far a rater without JavaScript has come in a trial."""

    given: Sequence[str] = ()
    places: Sequence[str] = ()
    """What they entered for a ranking that was not taken."""
    message: str = ""


def context(
    rules: Rules,
    card: Card,
    *,
    criteria: Sequence[Question] = (),
    progress: Progress | None = None,
    passing: bool = True,
    right: Sequence[str] | None = None,
) -> dict[str, Any]:
    """For rater/trial.html. `passing` offers Skip and Report. With `right`, the page only shows those right answers."""
    progress, asked = progress or Progress(), criteria or rules.asked
    step, most = len(progress.given), rules.voting.methods_per_trial
    criterion = asked[step]
    # Identical images are shown once, so a later trial may have fewer than `most`.
    counts = [len(card.images)] if criteria else sorted({len(card.images), *range(min(2, most), most + 1)})

    def view(each: Question, urls: Sequence[str], scripted: bool) -> dict[str, Any]:
        return _view(rules, each, urls, scripted, right or (), progress.places) | {"passing": passing}

    def parts(each: Question, shown: int) -> dict[str, str]:
        about = {"view": view(each, [""] * shown, scripted=True)}
        return {name: render_to_string(f"rater/trial/{name}.html", about) for name in PARTS}

    headings = [_heading(each, number, len(asked)) for number, each in enumerate(asked, 1)]
    steps = [
        heading | {"parts": {shown: parts(each, shown) for shown in counts}}
        for each, heading in zip(asked, headings, strict=True)
    ]
    # The page must not contain a prompt that it hides. The script gets it with the hand.
    hidden = None if any(each.show_prompt for each in asked) else ""
    seen = card._asdict() | {"prompt": card.prompt if criterion.show_prompt else hidden}
    return {
        "card": seen,
        "given": progress.given,
        "heading": headings[step],
        "view": view(criterion, card.images, scripted=False),
        "ballot_json": {"card": seen, "steps": steps, "given": progress.given},
    }


def choices(form: QueryDict) -> list[str]:
    """A form's answers, one for each criterion. A pass stands alone, and a ranking with a fault is empty."""
    sent = form.getlist("choice")
    if sent and (sent[-1] in voting.PASSES or sent[-1] in voting.REPORTS):
        return sent[-1:]
    return [*sent, _ranking(form.getlist("place"))] if "place" in form else sent


def carried(form: QueryDict) -> dict[str, list[str]]:
    """The query that takes an unfinished trial's answers to its next page, so that a reload keeps them."""
    fields = {"choice": choices(form)[:MOST_CRITERIA], "place": form.getlist("place")[:MOST_METHODS]}
    return {"trial": form.getlist("trial")} | {
        name: [value[:LONGEST_CHOICE] for value in values] for name, values in fields.items()
    }


def progress_in(query: QueryDict, rules: Rules, card: Card) -> Progress:
    """Reads what `carried` wrote, if it is about this card."""
    sent = query.getlist("choice") if query.get("trial") == card.trial else []
    given = []
    for criterion, choice in zip(rules.asked[:-1], sent, strict=False):
        if choice not in _offered(rules, criterion, len(card.images)):
            break
        given.append(choice)
    if given == sent:
        return Progress(given)
    places = query.getlist("place")
    return Progress(given, places, "unranked" if places else "not-counted")


def _offered(rules: Rules, criterion: Question, shown: int) -> Sequence[str]:
    options = criterion.model_dump() | rules.voting.model_dump(include={"allow_ties", "allow_both_bad"})
    return answers.offered(Criterion(kind=criterion.kind, options=options), shown)


def _ranking(places: list[str]) -> str:
    """From the place that each image was given to the images, best first. One place may be left out."""
    numbers = [str(number) for number in range(1, min(len(places), MOST_METHODS) + 1)]
    unused = [number for number in numbers if number not in places]
    filled = [place or unused[0] for place in places] if len(unused) == 1 else places
    return "".join(str(filled.index(number) + 1) for number in numbers) if sorted(filled) == numbers else ""


def _heading(criterion: Question, number: int, total: int) -> dict[str, Any]:
    position = _("Question %(number)s of %(total)s:") % {"number": number, "total": total}
    return {
        "question": wording.own(criterion.question),
        "step": f"{number}/{total}" if total > 1 else "",
        "position": position if total > 1 else "",
        "kind": criterion.kind,
        "prompt": criterion.show_prompt,
        "reference": criterion.show_reference,
    }


def _view(
    rules: Rules, criterion: Question, urls: Sequence[str], scripted: bool, right: Sequence[str], entered: Sequence[str]
) -> dict[str, Any]:
    """The images and the answers. Without JavaScript, a ranking has a drop-down list for each image."""
    kind, shown = criterion.kind, len(urls)
    places = [_place(number, shown, rules) | {"url": url} for number, url in enumerate(urls, 1)]
    for place in places:
        if kind == GRADED:
            place["answers"] = _degrees(place)
        if kind == RANK and right:
            place["rank"] = ORDINALS[right[0].index(str(place["number"]))]
    for place, value in zip(places, entered, strict=False):
        place["entered"] = value
    longest_word = max((len(word) for label in criterion.labels for word in label.split()), default=0)
    return {
        "kind": kind,
        "scripted": scripted,
        "right": right,
        "places": places,
        "ordinals": {str(number): ordinal for number, ordinal in enumerate(ORDINALS[:shown], 1)},
        "scale": _scale(criterion.labels),
        "is_wordy": longest_word * len(criterion.labels) > LETTERS_ACROSS_A_PHONE,
        "even": [] if kind in (RANK, SCALE) else _even(kind, _offered(rules, criterion, shown), shown),
    }


def _place(number: int, shown: int, rules: Rules) -> dict[str, Any]:
    side = answers.places(shown)[number - 1]
    keys, key = ARROWS.get(side, ("", ""))
    if rules.voting.methods_per_trial > 2 or not keys:
        keys, key = f"{number} {keys}".strip(), str(number)
    name, choose, zoom, report = _words(number, shown)
    words = {"name": name, "choose": choose, "zoom": zoom, "report": report}
    return {"number": number, "side": side, "keys": keys, "key": key, "short": _numbered(number), **words}


def _numbered(number: int) -> str:
    return _("Image %(number)s") % {"number": number}


def _words(number: int, shown: int) -> tuple[str, str, str, str]:
    """An image's name, and the names of its buttons for choosing, zooming and reporting."""
    if shown == 1:
        return _("The image"), "", _("Zoom in on the image"), _("Report the image")
    if (number, shown) == (1, 2):
        name, choose = _("The first image"), _("Choose the first image")
        return name, choose, _("Zoom in on the first image"), _("Report the first image")
    if shown == 2:
        name, choose = _("The second image"), _("Choose the second image")
        return name, choose, _("Zoom in on the second image"), _("Report the second image")
    patterns = _("Choose image %(number)s"), _("Zoom in on image %(number)s"), _("Report image %(number)s")
    choose, zoom, report = (pattern % {"number": number} for pattern in patterns)
    return _numbered(number), choose, zoom, report


def _degrees(place: dict[str, Any]) -> list[dict[str, str]]:
    """They stand by their image, so they are clear whether the images are side by side or one above the other."""
    labels = {f"{place['side']}_much": _("Much better"), place["side"]: _("Slightly better")}
    return [
        _answer(grade, labels[grade], str(key)) | {"name": f"{place['name']}: {labels[grade]}"}
        for key, grade in enumerate(answers.GRADES, 1)
        if grade in labels
    ]


def _scale(labels: Sequence[str]) -> list[dict[str, str]]:
    """Labels that have numbers of their own, such as 0 to 4, get those as keys: a rater would press them anyway."""
    values = [str(number) for number in range(1, len(labels) + 1)]
    own = [found[1] for label in labels if (found := re.match(r"(10|[0-9])(?![.,]?[0-9])", label))]
    numbers = own if len({number[-1] for number in own}) == len(labels) else values
    return [_answer(value, label, number[-1]) for value, label, number in zip(values, labels, numbers, strict=True)]


def _even(kind: str, offered: Sequence[str], shown: int) -> list[dict[str, str]]:
    tie = _answer(answers.TIE, _("Equally good"), "3 E" if kind == GRADED else "E")
    bad = _answer(answers.BOTH_BAD, _("Both bad") if shown == 2 else _("All bad"), "B")
    return [answer for answer in (tie, bad) if answer["value"] in offered]


def _answer(value: str, label: str, keys: str) -> dict[str, str]:
    return {"value": value, "label": label, "keys": keys, "key": keys[0]}
