"""What an import of images needs to know of a pool, and of the images that came before."""

from collections import defaultdict
from collections.abc import Iterable

from study.inputs.names import Names
from study.models import Draw, Method, Pool


def names_of(pool: Pool) -> Names:
    rows = list(pool.prompts.values_list("key", "text", "category"))
    categories = {key: category for key, _, category in rows if category}
    return Names({key: text for key, text, _ in rows}, categories, by_row=pool.numbered_by_row)


def earlier_texts(pool: Pool, slug: str) -> dict[str, list[str]]:
    """By SHA-256, the texts that images were imported for, in any study of the pool."""
    imports = list(Method.objects.filter(study__pool=pool, kind=Method.IMPORT).values_list("id", "study__slug"))
    found: dict[str, list[str]] = {}
    # The matches of the study `slug` come last and overrule the others: its researcher may have matched afresh.
    for methods in ([pk for pk, of in imports if of != slug], [pk for pk, of in imports if of == slug]):
        draws = Draw.objects.filter(method__in=methods).order_by("id")
        found |= _grouped(draws.values_list("candidate__image__sha256", "prompt__text").iterator())
    return _grouped(pool.former_matches.order_by("id").values_list("sha256", "text").iterator()) | found


def _grouped(matches: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    texts = defaultdict(list)
    for sha256, text in matches:
        texts[sha256].append(text)
    return dict(texts)


def covered(method: Method) -> set[str]:
    """The ids of the prompts that the method has images for."""
    return set(method.outputs.values_list("prompt__key", flat=True))
