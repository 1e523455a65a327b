"""Requests to an OpenAI-compatible API, with the retries that OpenAI's own client makes."""

import json
import os
import random
import time
from collections.abc import Callable

import requests
from urllib3.exceptions import InvalidHeader, MaxRetryError
from urllib3.util import Retry

from generation.contract import JSON, GenerationError, ModelUnavailable

CONNECT_TIMEOUT_S = 10
RETRIES = 4
FIRST_WAIT_S = 0.5
LONGEST_WAIT_S = 120
GATEWAY_TIMEOUTS = (504, 524)
REFUSALS = ("moderation_blocked", "content_policy_violation", "content_filter")


class Unanswered(GenerationError):
    """A costly request was sent, and nothing says whether the service carried it out."""


class Api:
    """With `costly`, a request is repeated only when it is known not to have been carried out."""

    def __init__(self, endpoint: str, key_variable: str, timeout: float = 300, *, costly: bool = False) -> None:
        self.endpoint, self._key_variable, self._timeout, self._costly = endpoint, key_variable, timeout, costly
        self._key = os.environ.get(key_variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelUnavailable(f"{key_variable} holds characters that no API key has.")
        self._session = requests.Session()
        self._session.auth = self._sign  # As `auth`, not a header, or requests would replace it from ~/.netrc.
        if costly:
            # A kept connection that the server has just dropped would look like a request that got no answer.
            self._session.headers["Connection"] = "close"

    def post(self, path: str, body: JSON, files: JSON | None = None, check: Callable[[], None] = lambda: None) -> bytes:
        """The body of a successful answer. `check` raises if we are to stop waiting for another try."""
        content: JSON = {"json": body}
        if files:
            fields = {name: value if isinstance(value, str) else json.dumps(value) for name, value in body.items()}
            content = {"data": fields, "files": files}
        tries = 0
        while True:
            wait = FIRST_WAIT_S * 2**tries * random.uniform(0.75, 1)
            try:
                # A redirect could send unpublished prompts to a host that the researcher never named.
                response = self._session.post(
                    f"{self.endpoint}/{path}",
                    timeout=(CONNECT_TIMEOUT_S, self._timeout),
                    allow_redirects=False,
                    **content,
                )
            except requests.RequestException as error:
                never_sent = bool(error.args) and isinstance(error.args[0], MaxRetryError)
                if self._costly and not never_sent:
                    raise Unanswered(f"{self.endpoint} gave no answer ({type(error).__name__}).") from error
                if tries:
                    raise ModelUnavailable(f"{self.endpoint} cannot be reached ({type(error).__name__}).") from error
            else:
                if response.status_code == 200:
                    return response.content
                wait = _asked_wait(response) or wait
                if tries == RETRIES or wait > LONGEST_WAIT_S or not self._worth_repeating(response):
                    raise self._failure(response)
            tries += 1
            _sleep(wait, check)

    def chat(self, body: JSON) -> JSON:
        """The first choice of a chat completion."""
        answer = self.post("chat/completions", body)
        try:
            choice = json.loads(answer)["choices"][0]
            return choice | {"content": choice["message"]["content"]}
        except (ValueError, LookupError, TypeError) as error:
            raise ModelUnavailable(f"{self.endpoint} did not answer with a chat completion.") from error

    def close(self) -> None:
        self._session.close()

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
        return request

    def _worth_repeating(self, response: requests.Response) -> bool:
        status = response.status_code
        if response.headers.get("x-should-retry") == "false" or "insufficient_quota" in response.text:
            return False
        return status in (408, 409, 429) or (status >= 500 and not (self._costly and status in GATEWAY_TIMEOUTS))

    def _failure(self, response: requests.Response) -> GenerationError:
        status = response.status_code
        if status in (401, 403):
            return ModelUnavailable(f"{self.endpoint} refused access ({status}). Check {self._key_variable}.")
        if self._costly and status in GATEWAY_TIMEOUTS:
            return Unanswered(f"{self.endpoint} timed out (status {status}).")
        code = next((code for code in REFUSALS if status == 400 and code in response.text), None)
        if code:
            return GenerationError(f"{self.endpoint} refused the prompt ({code}).")
        # Some services repeat a wrong key back, and errors are stored.
        said = " ".join((response.text.replace(self._key, "[key]") if self._key else response.text).split())[:300]
        # These blame the request, or may, so another prompt may pass.
        own_fault = status in (400, 413, 422) or (self._costly and status == 500)
        kind = GenerationError if own_fault else ModelUnavailable
        return kind(f"{self.endpoint} answered with status {status}: {said}")


def _asked_wait(response: requests.Response) -> float | None:
    try:
        return Retry().parse_retry_after(response.headers["Retry-After"])
    except (KeyError, InvalidHeader):
        return None


def _sleep(seconds: float, check: Callable[[], None]) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        check()
        time.sleep(0.05)
