"""A hosted model behind an OpenAI-compatible image API.

Images cost money, so each request leaves a receipt on disk: an empty file before it is sent, then the answer as it
came. The receipt goes only when the caller has stored the image, so that no retry of ours asks for an image twice.
"""

import base64
import io
import json
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import requests

from generation.api import CONNECT_TIMEOUT_S, Api, Unanswered
from generation.contract import JSON, Cancelled, Drawn, GenerationError, ModelUnavailable
from generation.outside.request import Decoder, Outcome, Request
from generation.outside.settings import EndpointSettings

MAY_BE_BILLED = "It may have been billed, so it was not sent again. Generate again to ask for the image once more."
RECORDED = ("created", "model", "quality", "size", "usage")


class Endpoint:
    def __init__(self, settings: EndpointSettings, decode: Decoder, receipts: Path) -> None:
        self.settings, self._decode, self._receipts = settings, decode, receipts
        self._api = Api(settings.endpoint, settings.key_variable, settings.timeout, costly=True)

    def draw(self, requests: Sequence[Request], check: Callable[[], None]) -> Iterator[Outcome]:
        """The caller must have stored an image before it asks for the next. Requests under way are seen through."""
        self._receipts.mkdir(parents=True, exist_ok=True)
        halted = threading.Event()

        def go_on() -> None:
            check()
            if halted.is_set():
                raise Cancelled

        def attempt(request: Request) -> Outcome:
            try:
                go_on()
                return request.key, self._image(request, go_on)
            except ModelUnavailable:
                halted.set()
                raise
            except GenerationError as error:
                return request.key, error

        stops: list[Exception] = []
        unanswered = []
        with ThreadPoolExecutor(self.settings.concurrency) as pool:
            try:
                for future in as_completed([pool.submit(attempt, request) for request in requests]):
                    try:
                        key, outcome = future.result()
                    except (Cancelled, ModelUnavailable) as stop:
                        stops.append(stop)
                        continue
                    yield key, outcome
                    if isinstance(outcome, Drawn):
                        (self._receipts / key).unlink(missing_ok=True)
                    elif isinstance(outcome, Unanswered):
                        unanswered.append(key)
            finally:
                halted.set()
        if stops:
            raise next((stop for stop in stops if isinstance(stop, ModelUnavailable)), stops[0])
        for key in unanswered:  # Only now will their jobs end as failed. After a stop, they are tried again unasked.
            (self._receipts / key).unlink(missing_ok=True)

    def close(self) -> None:
        self._api.close()

    def _image(self, request: Request, check: Callable[[], None]) -> Drawn:
        receipt = self._receipts / request.key
        if not receipt.exists():
            self._buy(request, receipt, check)
        elif not receipt.stat().st_size:
            raise Unanswered(f"An earlier request for it was cut short. {MAY_BE_BILLED}")
        try:
            answer = json.loads(receipt.read_bytes())
            item = answer["data"][0]
            data = base64.b64decode(item["b64_json"]) if item.get("b64_json") else self._download(item["url"])
            image = self._decode(data, "The file")
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            receipt.unlink()
            raise GenerationError(f"{self.settings.endpoint} did not answer with an image ({error}).") from error
        reported = {name: answer[name] for name in RECORDED if name in answer}
        if item.get("revised_prompt"):
            reported["revised_prompt"] = item["revised_prompt"]
        return Drawn(image, {"width": image.width, "height": image.height, "service": reported})

    def _buy(self, request: Request, receipt: Path, check: Callable[[], None]) -> None:
        settings = self.settings
        body: JSON = {"model": settings.model, "prompt": request.recipe["text"], "n": 1} | settings.options
        if settings.size:
            body["size"] = settings.size
        if settings.send_seed:
            body["seed"] = request.seed
        receipt.touch()
        try:
            if request.photo:
                photo = io.BytesIO()
                request.photo.save(photo, "PNG")
                files = {"image": ("reference.png", photo.getvalue(), "image/png")}
                answer = self._api.post("images/edits", body, files, check)
            else:
                answer = self._api.post("images/generations", body, check=check)
        except Unanswered as error:
            raise Unanswered(f"{error} {MAY_BE_BILLED}") from error
        except (GenerationError, Cancelled):
            receipt.unlink()
            raise
        whole = receipt.with_suffix(".part")
        whole.write_bytes(answer)
        whole.replace(receipt)

    def _download(self, url: str) -> bytes:
        """Without the key, since the link may lead to another host. Unless it has expired, the receipt stays."""
        try:
            response = requests.get(url, timeout=(CONNECT_TIMEOUT_S, self.settings.timeout))
            if response.status_code in (403, 404, 410):
                raise ValueError(f"its link gave status {response.status_code}")
            response.raise_for_status()
        except requests.RequestException as error:
            raise GenerationError(f"The image was made, but not downloaded ({type(error).__name__}).") from error
        return response.content
