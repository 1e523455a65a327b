"""Requests to the API. Each is safe to repeat, so one that may have been lost is sent again."""

import json
import time
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import requests
from requests.adapters import BaseAdapter

JSON = dict[str, Any]
T = TypeVar("T")

PATIENCE_S = 300  # How long a site that has answered before may be away.
TIMEOUTS_S = (30, 600)  # To connect or send, and to wait for the answer.
PAGE = 1000
LONGEST_POLL_S = 1
AWAY = (429, 502, 503, 504)
DROPPED = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)


class Error(Exception):
    """The site refused, or could not be reached. `status` is that of its HTTP response, if there was one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Connection:
    def __init__(self, url: str | None, token: str = "") -> None:
        """Without a `url`, to this machine's home."""
        self.url, self._session, self._patience_s = url, requests.Session(), 0
        self._base = f"{url or 'http://home'}/api"
        if url is None:
            self._session.trust_env = False
            self._session.mount(self._base, _Home())
        else:
            self._session.auth = _bearer(token)  # As a header, a .netrc file would override it.
        self.account = self.call("GET", "/me")
        self._patience_s = PATIENCE_S

    def call(self, method: str, path: str, body: Any = None, /, *, files: Any = None, **query: Any) -> Any:
        data = None if body is None else json.dumps(body, default=_plain).encode()
        headers = {"Content-Type": "application/json"} if data else {}
        return self._repeating(
            lambda: _content(self._send(method, path, data=data, headers=headers, files=files, params=query))
        )

    def pages(self, path: str, **query: Any) -> Iterator[JSON]:
        offset, count = 0, 1
        while offset < count:
            page = self.call("GET", path, limit=PAGE, offset=offset, **query)
            yield from page["items"]
            offset, count = offset + PAGE, page["count"]

    def finish(self, job: JSON) -> JSON:
        """Wait for a job that a call has started."""
        pause = 0.05
        while job["state"] in ("queued", "running"):
            time.sleep(pause)
            job, pause = self.call("GET", f"/jobs/{job['key']}"), min(pause * 1.5, LONGEST_POLL_S)
        if job["state"] != "done":
            self.discard(job)
            raise Error(job["error"] or "The job was cancelled.")
        return job

    def run(self, method: str, path: str, body: Any = None, **query: Any) -> None:
        """A call that starts a job, and leaves nothing to fetch."""
        self.discard(self.finish(self.call(method, path, body, **query)))

    def discard(self, job: JSON) -> None:
        try:
            self.call("DELETE", f"/jobs/{job['key']}")
        except Error as error:
            if error.status != 404:
                raise

    def download(self, path: str, to: Path) -> None:
        def fetch() -> None:
            with self._send("GET", path, stream=True) as response, response.raw, to.open("wb") as file:
                file.writelines(response.iter_content(2**20))

        self._repeating(fetch)

    def _send(self, method: str, path: str, **request: Any) -> requests.Response:
        response = self._session.request(
            method, self._base + path, timeout=TIMEOUTS_S, allow_redirects=False, **request
        )
        if response.status_code >= 300:
            raise Error(_cause(response), response.status_code)
        return response

    def _repeating(self, attempt: Callable[[], T]) -> T:
        pause, deadline = 0.25, None
        while True:
            try:
                return attempt()
            except DROPPED as error:
                failure = Error(f"{self.url} cannot be reached: {_root_of(error)}")
            except Error as error:
                if error.status not in AWAY:
                    raise
                failure = error
            deadline = deadline or time.monotonic() + self._patience_s
            if time.monotonic() >= deadline:
                raise failure
            time.sleep(pause)
            pause = min(2 * pause, 10)


class _Home(BaseAdapter):
    """Hands each request to the API within this process."""

    def __init__(self) -> None:
        from study.api.local import Home

        self._home = Home()

    def send(self, request: Any, *_: Any, **__: Any) -> requests.Response:
        parts, response = urlsplit(request.url), requests.Response()
        kind = request.headers.get("Content-Type", "")
        reply = self._home.call(request.method, parts.path, parts.query, kind, request.body or b"")
        response.status_code, response.raw, response.request, response.url = (
            reply.status,
            reply.body,
            request,
            request.url,
        )
        response.headers.update(reply.headers)
        return response

    def close(self) -> None:
        """It holds nothing between requests."""


def _bearer(token: str) -> Callable[[Any], Any]:
    def sign(request: Any) -> Any:
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    return sign


def _plain(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if hasattr(value, "tolist"):  # The numbers and arrays of NumPy and PyTorch.
        return value.tolist()
    raise TypeError(f"A {type(value).__name__} cannot be sent as JSON.")


def _content(response: requests.Response) -> Any:
    try:
        return response.json() if response.content else None
    except ValueError:
        raise Error(_not_ours(response), response.status_code) from None


def _cause(response: requests.Response) -> str:
    if response.is_redirect:
        return f"The site has moved to {response.headers['Location'].partition('/api/')[0]}. Connect to that address."
    try:
        return str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return _not_ours(response)


def _not_ours(response: requests.Response) -> str:
    return f"{response.url} answered with status {response.status_code}, and not as Diptych's API does."


def _root_of(error: BaseException) -> BaseException:
    cause = error.__cause__ or error.__context__
    return _root_of(cause) if cause else error
