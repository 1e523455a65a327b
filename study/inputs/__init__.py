"""Readers of the files that researchers bring: prompts, questions and images. Plain Python, without Django."""
