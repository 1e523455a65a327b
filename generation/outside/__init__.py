"""Generators that run outside the worker: programs and hosted models. Nothing here imports torch."""
