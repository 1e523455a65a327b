"""A look behind the pages at what trials have stored."""

from study.models import Trial
from study.queries import answers


def choices(trials=None):
    """For each trial that has ended, in order: its vote's choice, or else its state."""
    ended = (Trial.objects.all() if trials is None else trials).exclude(state="pending").order_by("position")
    return [answers.decode(trial.layout, trial.answers).choice if trial.answers else trial.state for trial in ended]


def image_in(item, slot):
    return item.slots.get(slot=slot).image_id
