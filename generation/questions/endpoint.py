"""A language model behind an OpenAI-compatible API."""

from generation.api import Api
from generation.contract import GenerationError
from generation.questions.layout import conversation, cut_short
from generation.scorers.catalog import API_KEY_VARIABLE, WriterSettings


class Endpoint:
    def __init__(self, settings: WriterSettings) -> None:
        self.settings = settings
        self.api = Api(str(settings.endpoint), API_KEY_VARIABLE)

    def reply(self, text: str) -> str:
        body = {"model": self.settings.model, "messages": conversation(text)}
        choice = self.api.chat(body | {"temperature": 0, "max_tokens": self.settings.max_tokens})
        reason = choice.get("finish_reason")
        if reason == "length":
            raise cut_short(self.settings.model, self.settings.max_tokens)
        if not isinstance(choice["content"], str):
            raise GenerationError(f'"{self.settings.model}" gave no text for this prompt (reason: {reason}).')
        return choice["content"]
