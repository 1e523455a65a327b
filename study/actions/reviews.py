"""A researcher's decisions on single images."""

from django.db import transaction

from study.actions import deck, freezing, history
from study.models import Draw, Event, Image, ImageReport, Review, Study


@transaction.atomic
def review(study: Study, image: Image, *, withdrawn: bool) -> str:
    """Take an image's items out of the deck, or keep it despite its flag and its reports so far.

    Votes already cast stay. Returns what was done, in words.
    """
    freezing.lock(study)
    before = study.reviews.filter(image=image).values("withdrawn").first()
    Review.objects.update_or_create(study=study, image=image, defaults={"withdrawn": withdrawn})
    ImageReport.objects.filter(study=study, image=image).update(reviewed=True)
    # This cannot wait for a job: no rater may be dealt the image once it is withdrawn.
    deck.refresh(study, prompts=set(image.outputs.filter(method__study=study).values_list("prompt", flat=True)))
    draws = Draw.objects.filter(candidate__image=image).select_related("method", "prompt").order_by("id")
    own = [draw for draw in draws if draw.method.study_id == study.pk]
    which = f"an image of “{own[0].method}” for prompt {own[0].prompt}" if own else "an attention check's image"
    text = f"{'Withdrew' if withdrawn else 'Kept'} {which}"
    history.record(study, Event.Kind.REVIEW, text, before, {"withdrawn": withdrawn, "image": image.sha256})
    return text
