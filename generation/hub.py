"""Reaching the Hugging Face Hub: every request has a time limit, and the cache serves when the Hub does not."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from huggingface_hub import HfApi, constants, get_session, hf_hub_download
from huggingface_hub.errors import (
    GatedRepoError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
    RevisionResolutionError,
)

from generation.contract import ModelUnavailable

T = TypeVar("T")

# For a model without safetensors, transformers would ask a web service to convert it, then download it a second time.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")


def commit(model: str, revision: str) -> str:
    """The commit that a branch or a tag names, or, without the Hub, the one that it named last."""
    if revision.startswith("/") or ".." in revision:  # Git allows neither, and in the cache it is part of a path.
        raise ModelUnavailable(f'"{revision}" is not the name of a branch, a tag or a commit.')
    try:
        return _api().resolve_revision(model, revision=revision).resolved
    except Exception as refusal:
        # The library turns to the cache in an outage, but not under a rate limit or for a model that was withdrawn.
        with suppress(RevisionResolutionError):
            return _api().resolve_revision(model, revision=revision, local_files_only=True).resolved
        raise _unavailable(model, revision, refusal) from refusal


def file(model: str, revision: str, name: str) -> Path:
    return Path(fetch(hf_hub_download, model, revision, filename=name))


def fetch(loader: Callable[..., T], model: str, revision: str, **options: Any) -> T:
    """Call one of the libraries' loaders, keeping it to the cache unless the Hub offers this revision.

    Left to themselves they consult the Hub even about a commit that is cached whole, and fail if it does not answer.
    """
    refusal: BaseException | None
    try:
        _api().model_info(model, revision=revision)
    except Exception as error:
        refusal = error
    else:
        try:
            return loader(model, revision=revision, **options)
        except OSError as error:
            # A gated model's description is public, so only the loader meets the gate.
            refusal = next((cause for cause in _causes(error) if isinstance(cause, GatedRepoError)), None)
            if not refusal:
                raise
    try:
        return loader(model, revision=revision, local_files_only=True, **options)
    except OSError:
        raise _unavailable(model, revision, refusal) from refusal


def _api() -> HfApi:
    hooks = get_session().event_hooks["request"]  # All the libraries share this client, which an outage replaces.
    if _limit_wait not in hooks:
        hooks.append(_limit_wait)
    return HfApi()


def _limit_wait(request: Any) -> None:
    """Only requests for files have a timeout of their own. The rest would hang behind a firewall that drops packets."""
    limits = request.extensions["timeout"]
    request.extensions["timeout"] = {phase: limit or constants.HF_HUB_ETAG_TIMEOUT for phase, limit in limits.items()}


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__


def _unavailable(model: str, revision: str, refusal: BaseException) -> ModelUnavailable:
    match refusal:
        case GatedRepoError():
            reason = "it is gated. Accept its terms on the Hugging Face Hub, and set HF_TOKEN."
        case RepositoryNotFoundError():
            reason = "the Hugging Face Hub shows no such model. Check the name; a private model needs HF_TOKEN."
        case RevisionNotFoundError():
            reason = "the Hugging Face Hub has no such revision."
        case _:
            kind = type(refusal.__cause__ if isinstance(refusal, RevisionResolutionError) else refusal).__name__
            reason = f"the Hugging Face Hub did not provide it ({kind}). Check the connection and HF_TOKEN."
    return ModelUnavailable(f'The model "{model}" at "{revision}" is not in the local cache, and {reason}')
