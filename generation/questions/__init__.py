"""TIFA questions for prompts that have none, written by a language model and filtered as TIFA's authors do."""

from generation.questions.writer import Writer

__all__ = ["Writer"]
