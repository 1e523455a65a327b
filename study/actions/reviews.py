"""A researcher's decisions on single images."""

from study.actions import deck
from study.models import Image, Review, Study


def review(study: Study, image: Image, *, withdrawn: bool) -> None:
    """Take an image's pairs out of the deck, or keep it despite a flag or report. Votes already cast stay."""
    Review.objects.update_or_create(study=study, image=image, defaults={"withdrawn": withdrawn})
    deck.refresh(study, prompts=set(image.outputs.filter(method__study=study).values_list("prompt", flat=True)))
