"""The API's routes, put together, with its OpenAPI document and the page that shows it."""

from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseNotAllowed
from django.shortcuts import render
from django.urls import URLPattern, include, path, re_path
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.params.models import BodyModel
from pydantic import BaseModel, Field

from study.api import errors, gate, generation, images, jobs, pools, results, studies
from study.api.callers import Request
from study.api.schemas import answers
from study.server import middleware

# Swagger UI sets styles on elements, and has its icons inside its stylesheet.
DOCS_POLICY = middleware.POLICY.replace("style-src 'self'", "style-src 'self' 'unsafe-inline'").replace(
    "img-src 'self'", "img-src 'self' data:"
)
DESCRIPTION = (
    "Send a token as `Authorization: Bearer TOKEN`. Make one in the console under Account, or with "
    "`diptych tokens create`. A call has the roles of the token's account. Sending a request twice does no harm."
)


class Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Any) -> str:
        return operation.view_func.__name__

    def validation_error_from_error_contexts(self, error_contexts: Any) -> ValidationError:
        error, model = super().validation_error_from_error_contexts(error_contexts), error_contexts[0].model
        if not issubclass(model, BodyModel):
            return error
        invalid = errors.InvalidBody(error.errors)
        invalid.model = model.model_fields["body"].annotation
        return invalid


class Me(BaseModel):
    user: str | None = Field(description="The token's account. The local home has none.")
    version: str = Field(description="Of Diptych on the site.")


api = Api(
    title="Diptych",
    version=version("diptych"),
    description=DESCRIPTION,
    auth=gate.Token(),
    parser=gate.Parsed(),
    docs_url=None,
    urls_namespace="api",
)
api.add_decorator(gate.as_caller)
for kind in (Exception, HttpError, ValidationError, Http404):
    api.add_exception_handler(kind, errors.respond)


@api.get("/me", response=answers(Me), tags=["Account"])
def get_account(request: Request) -> Any:
    return {"user": request.auth.user.username if request.auth.user else None, "version": api.version}


for module in (studies, images, generation, results, pools, jobs):
    api.add_router("", module.router)


def docs(request: HttpRequest) -> HttpResponse:
    """Ninja's own page would load from a third party, unless every command paid for importing Ninja as an app."""
    response = render(request, "api/docs.html")
    response["Content-Security-Policy"] = DOCS_POLICY
    return response


@csrf_exempt
def unknown(request: HttpRequest) -> HttpResponse:
    return errors.refusal(404, "The API has no such route. /api/docs lists them.")


def _with_json_for_wrong_methods(view: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(view)
    def answer(request: HttpRequest, **arguments: Any) -> Any:
        response = view(request, **arguments)
        if not isinstance(response, HttpResponseNotAllowed):
            return response
        refusal = errors.refusal(405, f"This route takes {response['Allow']}.")
        refusal["Allow"] = response["Allow"]
        return refusal

    return csrf_exempt(answer)


_routes = [each for each in api.urls[0] if isinstance(each, URLPattern) and each.name != "api-root"]
for route in _routes:
    route.callback = _with_json_for_wrong_methods(route.callback)

_all = [path("docs", docs), path("", docs, name="api-root"), *_routes, re_path("", unknown)]
urlpatterns = [path("api/", include((_all, "api")))]
