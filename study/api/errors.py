"""Every refusal as JSON, with a sentence that names the cause under `detail`."""

import logging
from typing import Any

from django.core.exceptions import PermissionDenied, SuspiciousOperation
from django.db import IntegrityError, InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.http.multipartparser import MultiPartParserError
from ninja.errors import HttpError, ValidationError

from analysis.errors import InputError
from generation.contract import GenerationError
from study.api.gate import LOCAL
from study.common.validation import problem_of, validated
from study.errors import UserError
from study.media import storage
from study.server.advice import for_console

MOST_FAULTS = 10

log = logging.getLogger(__name__)


class InvalidBody(ValidationError):
    """The body does not fit `model`."""

    model: Any


def refusal(status: int, detail: str) -> HttpResponse:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}.get(status)
    return JsonResponse({"detail": detail}, status=status, headers=headers)


def for_caller(request: HttpRequest, message: str) -> str:
    """Advice about commands helps only somebody who is on this machine."""
    return message if LOCAL in request.META else for_console(message)


def respond(request: HttpRequest, error: Any) -> HttpResponse:
    if isinstance(error, HttpError):
        return refusal(error.status_code, error.message)
    if isinstance(error, ValidationError):
        return refusal(422, "\n".join(_faults(request, error)[:MOST_FAULTS]))
    if isinstance(error, UserError | InputError | GenerationError):
        return refusal(400, for_caller(request, str(error)))
    if isinstance(error, MultiPartParserError | SuspiciousOperation):
        return refusal(400, f"The request cannot be read: {error}")
    if isinstance(error, PermissionDenied):
        return refusal(403, str(error))
    if isinstance(error, Http404):
        return refusal(404, "It does not exist, or it has not been shared with you.")
    if isinstance(error, IntegrityError):
        log.warning("A call of the API met another change: %s", error)
        return refusal(409, "Something else changed this at the same moment, so nothing was changed. Send it again.")
    if isinstance(error, OperationalError | InterfaceError | storage.Unavailable):
        log.warning("A call of the API will have to be repeated: %s", error)
        return refusal(503, "The database or the storage of images is out of reach just now. Send it again.")
    if LOCAL in request.META:
        request.META[LOCAL].append(error)  # The caller's own process can show the whole traceback.
    else:
        log.error("A call of the API failed.", exc_info=error)
    return refusal(500, "The site failed to do this. Its log has the cause.")


def _faults(request: Any, error: ValidationError) -> list[str]:
    if isinstance(error, InvalidBody):
        try:
            validated(error.model, request.json)
        except UserError as explained:  # In the words that a study file gets.
            return str(explained).splitlines()
    return [f"“{'.'.join(map(str, fault['loc']))}” is not valid: {problem_of(fault)}." for fault in error.errors]
