"""VQAScore (Lin et al. 2024): the probability that a vision-language model's answer begins with "Yes"."""

import base64
import io
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from PIL.Image import Image

from generation.api import Api
from generation.contract import GenerationError, ModelUnavailable, Prompt, Scored
from generation.scorers.catalog import API_KEY_VARIABLE, VqaScoreSettings

ANSWER = "Yes"
LISTED_TOKENS = 20  # The most that OpenAI's API and vLLM give.
CONCURRENCY = 4


def scorer(settings: VqaScoreSettings) -> Any:
    if settings.endpoint:
        return Remote(settings)
    from generation.scorers.vqascore_local import Local  # Only it needs torch.

    return Local(settings)


def question(settings: VqaScoreSettings, prompt: Prompt) -> str:
    return settings.template.replace("{prompt}", prompt.text)


def is_answer(token: str) -> bool:
    """Chat formats differ in whether a space comes before the answer's first word."""
    return token.strip(" ▁Ġ") == ANSWER


class Remote:
    libraries = ("pillow",)

    def __init__(self, settings: VqaScoreSettings) -> None:
        self.settings, self.api = settings, Api(str(settings.endpoint), API_KEY_VARIABLE)

    def score(self, items: Sequence[tuple[Prompt, Image]]) -> list[Scored]:
        with ThreadPoolExecutor(CONCURRENCY) as pool:
            return list(pool.map(lambda item: self._ask(*item), items))

    def _ask(self, prompt: Prompt, image: Image) -> Scored:
        file = io.BytesIO()
        image.save(file, "PNG")
        url = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
        content = [
            {"type": "image_url", "image_url": {"url": url}},
            {"type": "text", "text": question(self.settings, prompt)},
        ]
        body = {"model": self.settings.model, "messages": [{"role": "user", "content": content}]}
        # Some servers report probabilities after the temperature, and only 1 leaves them as the model gave them.
        options = {"temperature": 1, "max_completion_tokens": 1, "logprobs": True, "top_logprobs": LISTED_TOKENS}
        choice = self.api.chat(body | options)
        if choice.get("finish_reason") == "content_filter":
            raise GenerationError(f"{self.settings.endpoint} refused the image or the prompt (content_filter).")
        try:
            listed = [
                (top["token"], math.exp(top["logprob"])) for top in choice["logprobs"]["content"][0]["top_logprobs"]
            ]
        except (LookupError, TypeError):
            listed = []
        if not listed:
            raise ModelUnavailable(f'"{self.settings.model}" gives no token probabilities, which VQAScore needs.')
        if not any(token.strip().lower() in ("yes", "no") for token, _ in listed):
            raise GenerationError(f'"{self.settings.model}" does not begin its answer with yes or no.')
        found = [probability for token, probability in listed if is_answer(token)]
        return Scored(sum(found), {"listed": bool(found)})
