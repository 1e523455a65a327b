"""Looking at a study's images, and ruling on them."""

from concurrent.futures import ThreadPoolExecutor

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.cache import patch_cache_control

from study.actions import job_requests, reviews
from study.console import images
from study.console.pages import Request, attempt, chosen_id, done, go, paged, show, study_page
from study.console.views.pools import search
from study.console.views.results import stored
from study.media import storage, thumbnails
from study.media.renditions import LARGEST
from study.models import Study
from study.queries.shareable import awaiting_review
from study.server import access
from study.workers import supervisor

CELLS = 120
LIGHT_BYTES = 100_000
# Shrinking anything larger would take more memory than a web process should hold. The browser does it instead.
MOST_PIXELS = 2048**2
TYPES = {"png": "image/png", "webp": "image/webp", "avif": "image/avif", "bmp": "image/bmp"}

_shrinker = ThreadPoolExecutor(1)  # A gallery asks for a hundred at once, and each thread would keep its memory.


@study_page()
def gallery(request: Request, study: Study) -> HttpResponse:
    methods, found = list(study.methods.all()), search(request, study.pool)
    across = max(len(methods), 1) * min(study.rules.voting.samples, images.SAMPLES_IN_CELL)
    page = paged(request, images.with_photos(study, found.pop("prompts")), min(20, max(4, CELLS // across)))
    rows = images.grid(study, list(page), methods)
    return show(request, "gallery", "Gallery", tab="gallery", page=page, rows=rows, methods=methods, **found)


@study_page()
def prompt(request: Request, study: Study, pk: int) -> HttpResponse:
    found = get_object_or_404(images.with_photos(study, study.pool.prompts.all()), pk=pk)
    if request.method == "POST":
        with attempt(request):
            supervisor.require_worker()
            return redirect(job_requests.start(request.user, "explain", study, prompt=found.pk))
    shown, others = images.of_prompt(study, found), study.pool.prompts.values_list("id", flat=True)
    context = {
        "prompt": found,
        "shown": shown,
        "parses": any(each.method.generates and each.method.kind != "sample" for each in shown),
        "previous": others.filter(position__lt=found.position).last(),
        "next": others.filter(position__gt=found.position).first(),
    }
    return show(request, "gallery_prompt", f"Prompt {found}", tab="gallery", **context)


@study_page()
def review(request: Request, study: Study) -> HttpResponse:
    if request.method == "POST":
        return _rule(request, study)
    waiting = awaiting_review(study)
    ruled = dict(study.reviews.order_by("-id").values_list("image", "withdrawn"))
    page = paged(request, list(waiting | ruled), 24)
    origins = images.origins(study, list(page))
    photos = images.with_photos(study, study.pool.prompts.filter(reference__in=list(page)))
    beside = {prompt.reference_id: prompt for prompt in photos.order_by("-position")}
    cards = [
        {
            "image": pk,
            "draw": origins.get(pk),
            "beside": beside.get(pk),
            "waits": pk in waiting,
            "reports": waiting.get(pk),
            "withdrawn": ruled.get(pk),
        }
        for pk in page
    ]
    return show(request, "review", "Review", tab="gallery", page=page, cards=cards, waiting=len(waiting))


def _rule(request: Request, study: Study) -> HttpResponse:
    withdrawn = "withdraw" in request.POST
    image = access.image(study, chosen_id(request, "withdraw" if withdrawn else "keep"))
    prompt = chosen_id(request, "prompt") if "prompt" in request.POST else None
    back = go("gallery_prompt", study.slug, prompt) if prompt else go("review", study.slug)
    outputs = image.outputs.filter(method__study=study).select_related("method", "prompt").order_by("id")
    if withdrawn and len(outputs) > 1 and "everywhere" not in request.POST:
        context = {"image": image, "outputs": outputs, "prompt": prompt, "back": back["Location"]}
        return show(request, "shared_image", "Withdraw a shared image", tab="gallery", **context)
    done(request, reviews.review(study, image, withdrawn=withdrawn))
    return back


@study_page()
def disputes(request: Request, study: Study) -> HttpResponse:
    context = stored(request, study, "disputes")
    context["refresh_s"] = 0 if context["cached"] else 1
    page = paged(request, context["found"] or [], 12)
    prompts = images.with_photos(study, study.pool.prompts.all()).in_bulk([pair["prompt_id"] for pair in page])
    origins = images.origins(study, [side["image"] for pair in page for side in pair["sides"]])
    pairs = [
        (prompts[pair["prompt_id"]], pair, [side | {"draw": origins.get(side["image"])} for side in pair["sides"]])
        for pair in page
        if pair["prompt_id"] in prompts
    ]
    return show(request, "disputes", "Disagreements", tab="gallery", page=page, pairs=pairs, **context)


@study_page()
def image(request: Request, study: Study, pk: int) -> HttpResponse:
    """The original or, with ?small, something quick to load."""
    found = access.image(study, pk)
    try:
        data, kind = storage.read(found.path), TYPES.get(found.extension, "image/jpeg")
    except FileNotFoundError:
        raise Http404 from None
    if "small" in request.GET and found.size > LIGHT_BYTES and found.width * found.height <= MOST_PIXELS:
        data, kind = _shrinker.submit(thumbnails.make, data, found.path).result(), "image/jpeg"
    elif found.extension == "tiff":  # Browsers cannot show it.
        data, kind = _shrinker.submit(thumbnails.make, data, found.path, LARGEST).result(), "image/jpeg"
    response = HttpResponse(data, content_type=kind)
    patch_cache_control(response, private=True, max_age=3600)
    return response
