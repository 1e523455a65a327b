"""Which methods meet in trials, and which comparisons are retired. Callers hold the study's lock."""

from collections.abc import Collection, Iterable, Sequence
from math import comb

from analysis.wording import counted, listed
from study.actions import counts, deck, freezing, history
from study.common.validation import suggestion
from study.config import lineups
from study.config.lineups import Group
from study.errors import UserError
from study.models import Arm, Comparison, Event, Item, Study, Trial

Lineup = dict[Group, bool]
"""A study's comparisons in order, each with whether it is retired."""


def current(study: Study) -> Lineup:
    retired = set(study.comparisons.filter(retired=True).values_list("id", flat=True))
    return {group: comparison in retired for comparison, group in study.arms().items()}


def versus(groups: Iterable[Group]) -> str:
    return listed([" vs ".join(group) for group in groups], 12)


def follow_rules(study: Study) -> bool:
    """Whether the comparisons are what the rules call for, as opposed to a choice of the researcher's."""
    rules, names, lineup = study.rules, _names(study), current(study)
    size = rules.voting.methods_per_trial
    live = [group for group, retired in lineup.items() if not retired]
    return bool(rules.baseline) or len(lineup) == comb(len(names), size) or lineups.is_balanced(live, names, size)


def choose(study: Study, groups: Sequence[Group] | None, retired: Collection[Group] = ()) -> None:
    names, baseline = _names(study), study.rules.baseline
    voted_ids = freezing.voted_comparisons(study)
    voted = {frozenset(group): group for comparison, group in study.arms().items() if comparison in voted_ids}
    for given in (groups or (), retired):
        _check(given, names, study.rules.voting.methods_per_trial)
    resting = {frozenset(group) for group in retired}
    for group in groups or ():
        if len(group) == 2 and voted.get(frozenset(group), group) != group:
            raise freezing.refusal(study, f"the comparison {versus([group[::-1]])} cannot be turned round")
        if baseline and baseline not in group:
            raise UserError(
                f"The baseline is “{baseline}”, so {versus([group])} is not compared. Clear the baseline first."
            )
    if groups is None or baseline:
        called_for = _called_for(study, names, resting)
        if groups is not None:
            resting |= set(map(frozenset, called_for)) - set(map(frozenset, groups))
        groups = called_for
    lineup = {voted.get(frozenset(group), group): frozenset(group) in resting for group in groups}
    store(study, lineup | {group: True for group in voted.values() if group not in lineup})


def extend(study: Study) -> None:
    """Follow the rules after methods have come or gone. What is there keeps its order, and stays retired if it is.

    Only a design that uses some of the possible groups cannot grow, so it is chosen anew.
    """
    names, size, lineup = _names(study), study.rules.voting.methods_per_trial, current(study)
    called_for = _called_for(study, names)
    has_grown = set(names) != {name for group in lineup for name in group}
    if size > 2 and not (has_grown and len(called_for) == comb(len(names), size)):
        choose(study, None)
        return
    known = set(map(frozenset, lineup))
    new = [group for group in called_for if frozenset(group) not in known]
    store(study, lineup | dict.fromkeys(new, False))


def store(study: Study, lineup: Lineup) -> None:
    """A comparison that is left out is deleted, which one with votes refuses."""
    before, ids = current(study), {group: comparison for comparison, group in study.arms().items()}
    if list(lineup.items()) == list(before.items()):
        return
    retires = any(retired and not before.get(group) for group, retired in lineup.items())
    if retires and all(lineup.values()) and study.state == Study.State.OPEN:
        raise UserError("That would retire every comparison, and leave raters with nothing. Close the study instead.")
    for group in before.keys() - lineup.keys():
        deck.discard(study, Item.objects.filter(comparison=ids[group]))
        Comparison.objects.filter(pk=ids[group]).delete()
    methods = dict(study.methods.values_list("name", "id"))
    for position, (group, retired) in enumerate(lineup.items()):
        if group in ids:
            Comparison.objects.filter(pk=ids[group]).update(position=position, retired=retired)
        else:
            new = study.comparisons.create(position=position, retired=retired)
            Arm.objects.bulk_create(
                Arm(comparison=new, slot=at, method_id=methods[name]) for at, name in enumerate(group)
            )
    if retires:
        counts.delete(Trial.objects.pending().filter(rater__study=study, item__comparison__retired=True))
    history.record(study, Event.Kind.COMPARISONS, _told(before, lineup), _values(before), _values(lineup))
    deck.refresh_after_commit(study)


def _names(study: Study) -> list[str]:
    return list(study.methods.values_list("name", flat=True))


def _called_for(study: Study, names: list[str], resting: Collection[frozenset[str]] = ()) -> list[Group]:
    baseline, size = study.rules.baseline, study.rules.voting.methods_per_trial
    if baseline:
        return [(name, baseline) for name in names if name != baseline and baseline in names]
    in_use = [group for group, retired in current(study).items() if not retired or frozenset(group) in resting]
    return in_use if size > 2 and lineups.is_balanced(in_use, names, size) else lineups.balanced(names, size)


def _check(groups: Iterable[Group], names: list[str], size: int) -> None:
    seen = set()
    for group in groups:
        for name in group:
            if name not in names:
                raise UserError(f"A comparison names an unknown method, “{name}”. {suggestion(name, names)}")
            if group.count(name) > 1:
                raise UserError(f"“{name}” is compared with itself.")
        if len(group) != size:
            raise UserError(
                f"The comparison [{', '.join(group)}] has {counted(len(group), 'method')}, "
                f"but voting.methods_per_trial is {size}."
            )
        if frozenset(group) in seen:
            raise UserError(f"{listed([f'“{name}”' for name in group])} are compared twice.")
        seen.add(frozenset(group))


def _told(before: Lineup, after: Lineup) -> str:
    live = [group for group, retired in after.items() if not retired]
    stopped = [group for group, retired in after.items() if retired and not before.get(group)]
    resumed = [group for group in live if before.get(group)]
    sentences = [
        f"{verb} {versus(groups)}" for verb, groups in (("Retired", stopped), ("Brought back", resumed)) if groups
    ]
    if not sentences or before.keys() != after.keys():
        sentences.insert(0, f"Set the comparisons to {versus(live) if live else 'none'}")
    return ". ".join(sentences)


def _values(lineup: Lineup) -> dict[str, list[Group]]:
    retired = [group for group in lineup if lineup[group]]
    return {"compare": list(lineup)} | ({"retired": retired} if retired else {})
