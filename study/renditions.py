"""The copies of images that raters get: one format, one size, no metadata, and names that say nothing."""

import hashlib
import io

from django.db.models import Count

from study import storage
from study.models import Image, Output, Study

SURROUND = (128, 128, 128)
SMALLEST, LARGEST = 512, 1024


def name(study: Study, image_id: int) -> str:
    return hashlib.blake2b(f"{image_id} {study.canvas}".encode(), key=study.salt.encode(), digest_size=16).hexdigest()


def url(study: Study, image_id: int) -> str:
    return f"/i/{name(study, image_id)}.jpg"


def path(rendition: str) -> str:
    return f"renditions/{rendition[:2]}/{rendition}.jpg"


def canvas_for(study: Study) -> list[int]:
    """The usual shape of the method with the smallest images, so that sharpness gives away as little as it can."""
    sizes = Output.objects.filter(method__study=study).values_list("method", "image__width", "image__height")
    by_frequency = sizes.annotate(count=Count("id")).order_by("count", "image__width", "image__height")
    usual = {method: (width, height) for method, width, height, _ in by_frequency}
    width, height = min(usual.values(), key=lambda size: (size[0] * size[1], size), default=(SMALLEST, SMALLEST))
    longer = max(width, height)
    side = study.rules.image_size or min(max(longer, SMALLEST), LARGEST)
    return [max(1, round(width * side / longer)), max(1, round(height * side / longer))]


def make(study: Study, image: Image) -> None:
    """Fit the whole picture into the study's canvas, with neutral grey where its shape differs."""
    from PIL import Image as Pillow
    from PIL import ImageOps

    from study.inputs.pixels import decode

    picture = decode(storage.read(image.path), image.path)
    assert study.canvas
    fitted = ImageOps.pad(picture, tuple(study.canvas), Pillow.Resampling.LANCZOS, SURROUND)
    fitted.info.clear()
    encoded = io.BytesIO()
    fitted.save(encoded, "JPEG", quality=95, subsampling=0)
    storage.write(path(name(study, image.pk)), encoded.getvalue())
