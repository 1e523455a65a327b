"""Following a change in what a study's trials show."""

from study.actions import candidates, deck
from study.config.rules import Rules
from study.models import Study
from study.models.studies import new_secret
from study.queries import checks


def follow(study: Study, before: Rules) -> None:
    """Items of the old form go at once, or a vote on one would freeze it. The caller holds the study's lock."""
    if _design(study.rules) == _design(before):
        return
    deck.discard(study, study.items.filter(supplied=False))
    deck.renew_supplied_checks(study)
    if study.rules.voting.samples != before.voting.samples:
        candidates.resample(study)
    study.salt, study.deck_size = new_secret(), 0  # A deck that is being built under the old rules notices the salt.
    study.save(update_fields=["salt", "deck_size"])
    deck.refresh_after_commit(study)


def _design(rules: Rules) -> tuple[int, ...]:
    voting = rules.voting
    shown = (rules.shows_prompt, rules.shows_reference, checks.spoils(rules))
    return (voting.methods_per_trial, voting.samples, voting.grid, *shown)
