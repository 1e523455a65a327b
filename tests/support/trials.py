"""A look behind the pages at what trials have stored."""

from django.db.models import Count, Q

from study.models import Item, Trial
from study.queries import answers


def choices(trials=None):
    """For each trial that has ended, in order: its choice between two images, or else its state."""
    ended = (Trial.objects.all() if trials is None else trials).exclude(state="pending").order_by("position")
    return [
        answers.read(("choice",), 2, trial.layout, trial.answers)[0].choice if trial.answers else trial.state
        for trial in ended
    ]


def image_in(item, slot):
    return item.slots.get(slot=slot).image_id


def counts_are_right():
    items = Item.objects.annotate(held=Count("trials", filter=Q(trials__held=True)))
    return all(item.dealt == item.held for item in items)
