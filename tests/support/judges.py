"""Studies of each kind, and simulated raters who keep a record of every answer that they give."""

import io
import random

from PIL import Image

from tests.support.kinds import LABELS, MIXED, RANKING, RATING
from tests.support.studies import ALL_METHODS, identify

YES_NO = {"question": "Is it sharp?", "kind": "scale", "labels": ["No", "Yes"], "show_prompt": False}
KINDS = {
    "mixed": MIXED | {"methods": 3, "baseline": "alpha"},
    "ranking": RANKING | {"voting": {"methods_per_trial": 3}},
    "best": {"methods": 3, "voting": {"methods_per_trial": 3, "allow_ties": True, "allow_both_bad": True}},
    "ratings": {"methods": 3, "criteria": {"sharp": YES_NO} | RATING["criteria"]},
    "samples": {"voting": {"samples": 2, "votes_per_pair": 3}},
    "grid": {"voting": {"samples": 2, "grid": True}},
}


class Judge:
    """Leans towards the earlier methods. `said` has (criterion, prompt id, methods as shown, answer), in order."""

    def __init__(self, study, seed=0):
        self.rules, self.chance, self.said = study.rules, random.Random(seed), []

    def __call__(self, shown):
        methods = [method for method, _ in shown]
        choices = [self._answer(each, methods) for each in self.rules.asked]
        names = [each.name for each in self.rules.asked]
        self.said += [(name, f"p{shown[0][1]}", methods, choice) for name, choice in zip(names, choices, strict=True)]
        return choices

    def _answer(self, criterion, methods):
        merit = [self.chance.gauss(-ALL_METHODS.index(method), 0.8) for method in methods]
        order = sorted(range(len(methods)), key=lambda place: -merit[place])
        if criterion.kind == "scale":
            steps = len(criterion.labels)
            return str(min(max(round(steps + merit[0] * steps / len(LABELS)), 1), steps))
        if criterion.kind == "rank":
            return "".join(str(place + 1) for place in order)
        best = ("left", "right")[order[0]] if len(methods) == 2 else str(order[0] + 1)
        if criterion.kind == "graded":
            gap = abs(merit[0] - merit[1])
            return "tie" if gap < 0.4 else best if gap < 1.5 else f"{best}_much"
        even = self.rules.voting.allow_ties and self.chance.random() < 0.3
        return self.chance.choice(["tie", "both_bad"]) if even else best


def identify_grid(data):
    """By the first of its two tiles."""
    grid, tile = Image.open(io.BytesIO(data)), io.BytesIO()
    grid.crop((0, 0, grid.width // 2, grid.height)).save(tile, "PNG")
    return identify(tile.getvalue())


def judged(study, visitor, raters=3):
    """Let raters answer everything, and return what they said."""
    judge = Judge(study)
    for _ in range(raters):
        rater = visitor(study.slug).join()
        if study.rules.voting.grid:
            rater.shown = lambda card, get=rater.client.get: [identify_grid(get(url).content) for url in card["images"]]
        rater.work(judge)
    study.refresh_from_db()
    return judge.said


def preferences(said, criterion):
    """(prompt, winner, loser) for each clear preference, worked out from the raters' own record."""
    found = []
    for name, prompt, methods, answer in said:
        if name != criterion or answer in ("tie", "both_bad"):
            continue
        places = {"left": "1", "right": "2"}.get(answer.removesuffix("_much"), answer)
        rest = list(methods)
        for place in places:
            rest.remove(methods[int(place) - 1])
            found += [(prompt, methods[int(place) - 1], loser) for loser in rest]
    return found
