"""A researcher's decisions on single images."""

from django.db import transaction

from study.actions import deck, freezing, history
from study.models import Draw, Event, Image, ImageReport, Review, Study
from study.queries import tiles


@transaction.atomic
def review(study: Study, image: Image, *, withdrawn: bool) -> str:
    """Take an image's items out of the deck, or keep it despite its flag and its reports so far.

    Votes already cast stay. A ruling on a grid is one on each image in it. Returns what was done, in words.
    """
    freezing.lock(study)
    inner = Image.objects.filter(id__in=tiles.inside(study, image.pk)).order_by("id")
    if inner:
        return ". ".join([review(study, each, withdrawn=withdrawn) for each in inner])
    before = study.reviews.filter(image=image).values("withdrawn").first()
    Review.objects.update_or_create(study=study, image=image, defaults={"withdrawn": withdrawn})
    ImageReport.objects.filter(study=study, image=image).update(reviewed=True)
    # This cannot wait for a job: no rater may be dealt the image once it is withdrawn.
    beside = set(study.pool.prompts.filter(reference=image).values_list("id", flat=True))
    deck.refresh(
        study, prompts=beside.union(image.outputs.filter(method__study=study).values_list("prompt", flat=True))
    )
    draws = Draw.objects.filter(candidate__image=image).select_related("method", "prompt").order_by("id")
    own = [draw for draw in draws if draw.method.study_id == study.pk]
    other = "a reference photo" if beside else "an attention check's image"
    which = f"an image of “{own[0].method}” for prompt {own[0].prompt}" if own else other
    text = f"{'Withdrew' if withdrawn else 'Kept'} {which}"
    history.record(study, Event.Kind.REVIEW, text, before, {"withdrawn": withdrawn, "image": image.sha256})
    return text
