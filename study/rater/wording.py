"""A study's own words as its raters get them: in its language, and with its example pictures."""

from contextlib import AbstractContextManager
from functools import lru_cache

from django.urls import reverse
from django.utils import translation
from django.utils.safestring import SafeString, mark_safe

from study.config import default_texts, markdown
from study.models import Study

DEFAULTS = [text for name, text in vars(default_texts).items() if name.isupper() and isinstance(text, str)]


def language(study: Study) -> str:
    """Django's code for it."""
    return translation.get_supported_language_variant(study.rules.language)


def speaking(study: Study) -> AbstractContextManager[None]:
    return translation.override(language(study))


def own(text: str) -> str:
    """A setting's text. Our defaults are translated, and a researcher's own words never are."""
    return translation.gettext(text) if text in DEFAULTS else text


def html(study: Study, text: str) -> SafeString:
    pictures = study.illustrations.values_list("name", "digest") if "![" in text else []
    addresses = tuple((name, reverse("illustration", args=[study.slug, digest])) for name, digest in pictures)
    return _html(own(text), addresses)


@lru_cache(maxsize=64)
def _html(text: str, addresses: tuple[tuple[str, str], ...]) -> SafeString:
    return mark_safe(markdown.to_html(text, dict(addresses)))
