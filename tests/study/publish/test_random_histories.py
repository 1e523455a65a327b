"""Random histories, with every number and claim of the paragraph and the card checked against the test's own ledger."""

import random
import re
from collections import Counter
from dataclasses import dataclass, field
from statistics import median

import pytest

from study.actions import raters, reviews, states
from study.models import Output, Rater, Study
from study.publish.protocol import protocol_of
from study.queries.votes import votes_frame
from tests.support.reports import Commands
from tests.support.studies import METHODS, picture

PROMPTS = 9


@dataclass
class Person:
    visitor: object
    pk: int
    instructions: str
    checks: int = 0
    missed: int = 0
    dismissed: bool = False
    withdrew: bool = False


@dataclass(frozen=True)
class Vote:
    person: Person
    prompt: int
    pair: tuple
    winner: str


@dataclass
class Ledger:
    """What really happened. Each mark is (what, the number of votes cast before it, a detail)."""

    ties: bool
    checked: bool
    target: int | None
    methods: int = 2
    instructions: str = "Version 0"
    people: list = field(default_factory=list)
    votes: list = field(default_factory=list)
    marks: list = field(default_factory=list)
    withdrawn: set = field(default_factory=set)

    def excluded(self, person):
        return person.dismissed or (person.missed >= 2 and not person.withdrew)

    def kept(self, upto=None):
        return [vote for vote in self.votes[:upto] if not vote.person.withdrew]

    def counted(self, upto=None):
        return [vote for vote in self.kept(upto) if not self.excluded(vote.person)]

    def marked(self, what):
        return [(len(self.counted(at)), detail) for kind, at, detail in self.marks if kind == what and self.kept(at)]


class Player:
    """Does random things to a study through its pages and commands, and writes them down."""

    def __init__(self, chance, ledger, commands, visitor):
        self.chance, self.ledger, self.commands, self.visitor = chance, ledger, commands, visitor

    def mark(self, what, detail=None):
        self.ledger.marks.append((what, len(self.ledger.votes), detail))

    def rate(self):
        visitor, ledger = self.visitor().join(), self.ledger
        person = Person(visitor, Rater.objects.latest("id").pk, ledger.instructions)
        ledger.people.append(person)
        careless = self.chance.random() < 0.25
        for _ in range(self.chance.randint(1, 14)):
            if not visitor.trial:
                break
            (left, prompt), (right, other) = visitor.sides()
            if prompt != other:
                left_is_right = f"scene number {prompt}<" in visitor.page
                person.checks, person.missed = person.checks + 1, person.missed + careless
                visitor.answer("left" if left_is_right != careless else "right")
                continue
            choice = self.chance.choice(["left", "right", "tie", "both_bad"][: 4 if ledger.ties else 2])
            visitor.answer(choice)
            pair = tuple(sorted((left, right), key=METHODS.index))
            ledger.votes.append(Vote(person, prompt, pair, {"left": left, "right": right}.get(choice, choice)))

    def add_method(self):
        if self.ledger.methods < len(METHODS):
            name = METHODS[self.ledger.methods]
            self.ledger.methods += 1
            (self.commands.folder / name).mkdir()
            for number in range(1, PROMPTS + 1):
                picture(name, number).save(self.commands.folder / name / f"p{number}.png")
            self.commands.change("methods", **{name: {"kind": "import", "folder": name}})
            self.mark("added", name)

    def change_cap(self):
        self.commands.change("voting", max_votes_per_rater=self.chance.choice([4, 8, 20]))

    def change_target(self):
        before, self.ledger.target = self.ledger.target, (self.ledger.target or 400) + 100
        self.commands.change("voting", target_votes=self.ledger.target)
        self.mark("target", (before, self.ledger.target))

    def reword(self):
        self.ledger.instructions = f"Version {len(self.ledger.people)}"
        self.commands.change(instructions=self.ledger.instructions)

    def reopen(self):
        self.commands.run("close", "trial")
        self.commands.run("open", "trial")
        self.mark("reopened")

    def look(self):
        self.commands.results()
        self.mark("looked", len(self.ledger.kept()))

    def exclude(self):
        person = self.chance.choice(self.ledger.people)
        raters.exclude(Rater.objects.get(pk=person.pk), "A test")
        person.dismissed = True

    def leave(self):
        person = self.chance.choice(self.ledger.people)
        if not person.withdrew:
            person.visitor.withdraw()
            person.withdrew = True

    def withdraw_image(self):
        method, prompt = self.chance.choice(METHODS[:2]), self.chance.randint(1, PROMPTS)
        image = Output.objects.get(method__name=method, prompt__key=f"p{prompt}").image
        reviews.review(Study.objects.get(), image, withdrawn=True)
        self.ledger.withdrawn.add((method, prompt))

    def play(self):
        others = [self.add_method, self.change_cap, self.change_target, self.reword, self.reopen, self.look]
        others += [self.exclude, self.leave, self.withdraw_image]
        for action in self.chance.sample(others, 6):
            self.rate()
            action()
        for _ in range(self.chance.choice([0, 2])):
            self.rate()


def many(number, noun):
    return f"{number} {noun}" + ("" if number == 1 else "s")


def in_a_row(names):
    return re.sub(r", (?!.*, )", " and ", ", ".join(map(str, names)))


def spread(counts, noun):
    low, high = min(counts.values()), max(counts.values())
    return (
        f"{low} per {noun}"
        if low == high
        else f"a median of {median(counts.values()):g} (range {low}–{high}) per {noun}"
    )


def materials(ledger):
    votes = ledger.counted()
    shown = [name for name in METHODS if any(name in vote.pair for vote in votes)]
    prompts = len({vote.prompt for vote in votes})
    among = "" if prompts == PROMPTS else f"{prompts} of "
    yield f"We compared {len(shown)} methods on {among}{PROMPTS} prompts: {in_a_row(shown)}."
    unseen = [name for name in METHODS[: ledger.methods] if name not in shown]
    if unseen:
        yield f"The study also held {in_a_row(unseen)}, on which no votes were counted."
    for before, name in ledger.marked("added"):
        if before and name in shown:
            yield f"We added {name} after {before} of the {len(votes)} votes."
    for method, prompt in ledger.withdrawn:
        on_it = sum(vote.prompt == prompt and method in vote.pair for vote in votes)
        still = f"the {many(on_it, 'vote')} already cast on it still count{'s' if on_it == 1 else ''}"
        yield f"We withdrew 1 image of {method} from voting; {still if on_it else 'no counted vote is on it'}."


def collection(ledger):
    votes = ledger.counted()
    people = {vote.person.pk: vote.person for vote in votes}.values()
    options = ", the right image, “Equally good” or “Both bad”" if ledger.ties else " or the right image"
    yield (
        "Raters saw a prompt and two unlabelled images at 64×64 pixels, on sides drawn at random, and answered "
        f"“Which is better” by choosing the left image{options}."
    )
    assert len({(vote.person.pk, vote.prompt, vote.pair) for vote in votes}) == len(votes)
    shown = [name for name in METHODS if any(name in vote.pair for vote in votes)]
    yield f"The images' native size was 48×48 pixels for {in_a_row(shown)}."
    yield "Prompts were dealt least-seen first, and nobody saw a pair twice."
    versions = len({person.instructions for person in people})
    if versions > 1:
        yield f"The instructions changed during the study, and raters read one of {versions} versions."
    by_rater, by_pair = Counter(vote.person.pk for vote in votes), Counter((vote.prompt, vote.pair) for vote in votes)
    yield (
        f"The results rest on {len(votes)} votes by {many(len(people), 'rater')} on {len(by_pair)} pairs, with "
        f"{spread(by_rater, 'rater')} and {spread(by_pair, 'pair')}."
    )
    winners = Counter(vote.winner for vote in votes)
    if ledger.ties:
        bad = f", including {winners['both_bad'] / len(votes):.1%} “Both bad”" if winners["both_bad"] else ""
        yield f"Of the votes, {(winners['tie'] + winners['both_bad']) / len(votes):.1%} were ties{bad}."
    if max(by_pair.values()) > 1:
        shared = many(sum(count > 1 for count in by_pair.values()), "pair")
        yield f"Krippendorff's α was # over the {shared} that two or more raters judged."
    if ledger.checked:
        met = many(sum(person.checks for person in people), "attention check")
        yield f"The raters whose votes count missed {sum(person.missed for person in people)} of {met}."
        yield "The rule, fixed before voting began, was to exclude anyone who missed 2 or more."
        unchecked = sum(person.checks < 2 for person in people)
        if unchecked:
            yield f"For {many(unchecked, 'rater')}, too few checks came up for the rule to apply."
    else:
        yield "No attention checks were used."


def departures(ledger):
    excluded = [person for person in ledger.people if ledger.excluded(person)]
    by_us = sum(person.dismissed for person in excluded)
    how = f", including {by_us} by our own decision rather than by a rule" if by_us else ""
    how = " by our own decision" if by_us == len(excluded) else how
    lost = many(len(ledger.kept()) - len(ledger.counted()), "vote")
    yield (
        f"We excluded {many(len(excluded), 'further rater')} ({lost}){how}." if excluded else "No votes were excluded."
    )
    gone = sum(person.withdrew for person in ledger.people)
    if gone:
        yield f"Another {many(gone, 'rater')} withdrew, which erased their votes."


def ending(ledger):
    votes = ledger.counted()
    for before, (old, new) in ledger.marked("target"):
        yield f"After {many(before, 'vote')}, we changed the target from {old or 'none'} to {new}."
    for before, _ in ledger.marked("reopened"):
        yield f"The study was closed and reopened after {before} of the votes."
    if ledger.target:
        yield f"The study ended with {len(votes)} counted of the {ledger.target} votes that were its target."
    tied = any(vote.winner in ("tie", "both_bad") for vote in votes)
    yield f"Win rates were computed with Diptych #{', and count ties as even' if tied else ''}."
    yield (
        "Their 95% intervals are Wilson intervals (Wilson 1927) with a CR2 variance clustered by rater and by prompt "
        "(Cameron, Gelbach and Miller 2011; Bell and McCaffrey 2002), and an allowance for small samples and "
        "inattentive raters."
    )
    pairs = sorted({vote.pair for vote in votes}, key=lambda pair: [METHODS.index(name) for name in pair])
    if len(pairs) > 1:
        yield f"We adjusted p-values over {len(pairs)} comparisons by Holm's method (Holm 1979)."
    target = ledger.marks[0][2]
    for kind, _, detail in ledger.marks:
        target = detail[1] if kind == "target" else target
        if kind == "looked" and detail > len(votes) / 20:
            plan = f"(O'Brien and Fleming 1979; Robbins 1970), for a size of {target} votes fixed before the first look"
            yield (
                "Because win rates were seen before the study ended, intervals and p-values are widened to hold under "
                f"repeated looks {plan if target else '(Robbins 1970)'}."
            )
    rates = []
    for a, b in pairs:
        points = [{a: 1, b: 0}.get(vote.winner, 0.5) for vote in votes if vote.pair == (a, b)]
        rates.append(f"# [#] for {a} against {b}")
        yield (a, b), sum(points) / len(points)
    yield f"The win rate was {in_a_row(rates)}."


def check(text, ledger):
    """Intervals and α have tests of their own, and stand as # here. Every other word and number must be as expected."""
    expected = [*materials(ledger), *collection(ledger), *departures(ledger), *ending(ledger)]
    rates = {(a, b): float(rate) for rate, a, b in re.findall(r"([\d.]+)% \[.*?\] for (\w+) against (\w+)", text)}
    assert rates == pytest.approx({part[0]: 100 * part[1] for part in expected if type(part) is tuple}, abs=0.051)
    text = re.sub(r"[\d.]+% \[.*?\]", "# [#]", re.sub(r"(?<=α was )\S+|(?<=Diptych )\d[\w.]*\w", "#", text))
    assert re.split(r"(?<=\.) (?=[A-Z\d])", text) == [part for part in expected if type(part) is str]


@pytest.mark.parametrize("seed", range(10))
def test_the_paragraph_and_the_card_say_what_happened(seed, make_study, visitor, tmp_path, monkeypatch):
    chance = random.Random(seed)
    ledger = Ledger(ties=seed % 2 == 0, checked=seed % 3 == 0, target=chance.choice([None, 300]))
    voting = {"allow_ties": ledger.ties, "allow_both_bad": ledger.ties, "max_votes_per_rater": 20}
    make_study(
        prompts=PROMPTS,
        question="Which is better",
        instructions=ledger.instructions,
        image_size=64,
        voting=voting | ({"target_votes": ledger.target} if ledger.target else {}),
        **({"checks": {"count": 2, "every": 3, "exclude_after": 2}} if ledger.checked else {}),
    )
    commands = Commands(tmp_path / "trial", monkeypatch)
    player = Player(chance, ledger, commands, visitor)
    player.mark("opened", ledger.target)
    player.play()
    study = Study.objects.get()
    states.close_study(study)
    commands.change("voting", max_votes_per_rater=4)  # What changes after the close is no part of the study.
    commands.change(instructions="Nobody read this")

    commands.run("export", "trial", "--format", "hf", "--out", tmp_path / "dataset")
    card = (tmp_path / "dataset" / "README.md").read_text().replace("\\", "")
    account = card.split("## Protocol\n\n")[1].split("\n")[0]
    check(account, ledger)
    study.refresh_from_db()
    assert account in protocol_of(study, votes_frame(study)).paragraph().text

    kept = ledger.kept()
    people, methods = {vote.person.pk for vote in kept}, {name for vote in kept for name in vote.pair}
    assert (
        f"{len(kept)} side-by-side votes by {len(people)} simulated raters on {len(methods)} text-to-image methods "
        f"and {len({vote.prompt for vote in kept})} prompts."
    ) in card
    assert set(re.findall(r"\| Instructions.*? \| (.*) \|", card)) == {vote.person.instructions for vote in kept}
