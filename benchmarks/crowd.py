"""Simulated raters who make the requests that the vote page's script makes, and remember what was acknowledged."""

import asyncio
import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple

from benchmarks.stage import SIDE, Kind

# As in study/static/study/hand.js.
REFILL_AT = 11
REFRESH_S = 45

_LENGTH = re.compile(rb"content-length: (\d+)")
_SEAT = re.compile(rb"\?(seat=\w+)")
_COOKIE = re.compile(rb"set-cookie: +(\w+=\w+)")


class Reply(NamedTuple):
    status: int
    head: bytes
    body: bytes


class Connection:
    """Just enough HTTP for our own server. A full client would use more of the shared cores than the server does."""

    def __init__(self, port: int) -> None:
        self.port, self.cookie = port, ""
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def request(self, path: str, form: str | None = None) -> Reply:
        self._streams = reader, writer = self._streams or await asyncio.open_connection("127.0.0.1", self.port)
        writer.write(
            f"{'GET' if form is None else 'POST'} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAccept: application/json\r\n"
            f"Cookie: {self.cookie}\r\nContent-Type: application/x-www-form-urlencoded\r\n"
            f"Content-Length: {len(form or '')}\r\n\r\n{form or ''}".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        length = _LENGTH.search(head)
        return Reply(int(head[9:12]), head, await reader.readexactly(int(length[1])) if length else b"")

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()
        self._streams = None


@dataclass
class Crowd:
    """What all raters of one run share. With `patient` they outlast outages; otherwise any error ends the run."""

    port: int
    slug: str
    images: bool = False
    kind: Kind = SIDE
    patient: bool = False
    resend_share: float = 0
    """How often a vote is sent again with another choice, as from a second tab."""
    refresh_s: float = REFRESH_S
    ending: bool = False
    acknowledged: dict[int, list[Any]] = field(default_factory=dict)
    """What each trial must have stored, by its ticket."""
    timings: list[tuple[float, float]] = field(default_factory=list)
    """When each vote was acknowledged, and how long its request took."""
    hand_timings: list[float] = field(default_factory=list)
    retries: int = 0

    async def keep_voting(self, seed: int, pause: Callable[[], float] = lambda: 0) -> None:
        """One rater after another in the same seat, until the run ends."""
        random = Random(seed)
        while not self.ending:
            await Rater(self, random).visit(pause)


class Rater:
    def __init__(self, crowd: Crowd, random: Random) -> None:
        self.crowd, self.random = crowd, random
        self.connection, self.url = Connection(crowd.port), f"/s/{crowd.slug}/"
        self.seat, self.choices = "", list(crowd.kind.answers)
        self.has_all = False  # The hand holds every trial that is left of the visit.

    async def visit(self, pause: Callable[[], float], leave_after: int | None = None) -> None:
        """Vote until the end, or walk away without a word after `leave_after` votes."""
        try:
            await self._join()
            cards, dealt_at, votes = await self._hand(), time.monotonic(), 0
            while cards and not self.crowd.ending and votes != leave_after:
                card = cards.pop(0)
                for image in card["images"] if self.crowd.images else ():
                    assert (await self._ask(image)).body.endswith(b"\xff\xd9"), "an image is cut short"
                seconds = pause()
                if seconds:
                    await asyncio.sleep(seconds)
                await self._vote(card["trial"])
                votes += 1
                is_low = not cards or (len(cards) <= REFILL_AT and not self.has_all)
                if is_low or time.monotonic() - dealt_at > self.crowd.refresh_s:
                    cards, dealt_at = await self._hand(), time.monotonic()
            if not cards:
                await self._ask(self.url)
        finally:
            self.connection.close()

    async def _join(self) -> None:
        welcome = await self._ask(self.url)
        self.connection.cookie = _COOKIE.findall(welcome.head)[0].decode()
        hidden = re.findall(r'name="(csrfmiddlewaretoken|version)" value="(\w+)"', welcome.body.decode())
        joined = await self._ask(self.url, "&".join(map("=".join, hidden)), expected=303)
        self.connection.cookie = _COOKIE.findall(joined.head)[0].decode()
        self.seat = _SEAT.findall((await self._ask(self.url)).body)[0].decode()

    async def _hand(self) -> list[dict[str, Any]]:
        started = time.perf_counter()
        reply = await self._ask(f"{self.url}hand", self.seat)
        self.crowd.hand_timings.append(time.perf_counter() - started)
        hand = json.loads(reply.body)
        self.has_all = hand["done"] + len(hand["cards"]) >= hand["total"]
        return hand["cards"]

    async def _vote(self, trial: str) -> None:
        at = int(self.random.random() * len(self.choices))
        choice, other = self.choices[at], self.choices[at - 1]
        started = time.perf_counter()
        reply = await self._ask(f"{self.url}vote", f"trial={trial}&choice={choice}&ms=1500&age=1&{self.seat}")
        now, ticket = time.perf_counter(), int(trial, 16)
        assert b'"stored"' in reply.body and ticket not in self.crowd.acknowledged, "an answered trial came back"
        self.crowd.acknowledged[ticket] = self.crowd.kind.answers[choice]
        self.crowd.timings.append((now, now - started))
        if self.random.random() < self.crowd.resend_share:
            await self._ask(f"{self.url}vote", f"trial={trial}&choice={other}&ms=1")

    async def _ask(self, path: str, form: str | None = None, expected: int = 200) -> Reply:
        delay = 0.3
        while True:
            try:
                reply = await self.connection.request(path, form)
            except (OSError, EOFError):
                if not self.crowd.patient:
                    raise
                self.connection.close()
            else:
                if reply.status == expected:
                    return reply
                if reply.status != 503 or not self.crowd.patient:
                    raise RuntimeError(f"{path} answered {reply.status}: {reply.body[:300]!r}")
            self.crowd.retries += 1
            await asyncio.sleep(delay * self.random.uniform(0.75, 1.25))
            delay = min(2 * delay, 4)
