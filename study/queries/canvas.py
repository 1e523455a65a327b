"""The one size in which a study shows its images, and the methods whose images have another shape."""

from math import isclose

from django.db.models import Count

from analysis.wording import listed
from study.models import Output, Study

SMALLEST, LARGEST = 512, 1024
UNNOTICED = 0.01  # A difference in aspect ratio. At 512 px it leaves under three pixels of grey on each side.


def choose(study: Study) -> list[int]:
    """The usual shape of the method with the smallest images, so that sharpness gives away as little as it can."""
    sizes = _usual_sizes(study).values()
    width, height = min(sizes, key=lambda size: (size[0] * size[1], size), default=(SMALLEST, SMALLEST))
    longer = max(width, height)
    side = study.rules.image_size or min(max(longer, SMALLEST), LARGEST)
    return [max(1, round(width * side / longer)), max(1, round(height * side / longer))]


def _usual_sizes(study: Study) -> dict[int, tuple[int, int]]:
    sizes = Output.objects.filter(method__study=study).values_list("method", "image__width", "image__height")
    by_frequency = sizes.annotate(count=Count("id")).order_by("count", "image__width", "image__height")
    return {method: (width, height) for method, width, height, _ in by_frequency}


def telltale(study: Study) -> list[str]:
    """A sentence if the two methods of any comparison differ in shape, which the grey around one then shows."""
    ratios = {method: width / height for method, (width, height) in _usual_sizes(study).items()}
    names = study.arms()
    unlike = []
    for comparison, methods in study.arms("id").items():
        shapes = [ratios[method] for method in methods if method in ratios]
        if shapes and not isclose(min(shapes), max(shapes), rel_tol=UNNOTICED):
            unlike.append(" vs ".join(names[comparison]))
    if not unlike:
        return []
    return [f"Not fully blind: in {listed(unlike)} the images differ in shape, so grey borders tell the methods apart."]
