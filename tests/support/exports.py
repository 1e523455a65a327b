"""Simulated votes whose every choice is known, and ways to look inside exports."""

import json
import random

import pyarrow.parquet as pq

from tests.support.studies import METHODS

ALL_CHOICES = {"allow_ties": True, "allow_both_bad": True}


def vote(visitor, raters, seed=0):
    """Let raters who lean towards the earlier methods finish. Returns (left, right, prompt number, choice) in order."""
    chance, cast = random.Random(seed), []
    for _ in range(raters):
        rater = visitor().join()
        while rater.trial:
            (left, prompt), (right, _) = rater.sides()
            weights = [6, 1] if METHODS.index(left) < METHODS.index(right) else [1, 6]
            (choice,) = chance.choices(["left", "right", "tie", "both_bad"], [*weights, 1, 1])
            rater.answer(choice)
            cast.append((left, right, prompt, choice))
    return cast


def rounded(text):
    """Read JSON. Sums in another order differ in their last digits."""
    return json.loads(text, parse_float=lambda number: round(float(number), 9))


def files(path):
    """The contents of a file, or of each file under a folder, by name."""
    found = [path] if path.is_file() else sorted(file for file in path.rglob("*") if file.is_file())
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in found}


def everything(path):
    """All that an export holds as bytes to search, with Parquet unpacked."""

    def values(value):
        if isinstance(value, dict | list):
            return b"\n".join(map(values, value.values() if isinstance(value, dict) else value))
        return value if isinstance(value, bytes) else str(value).encode()

    return b"\n".join(
        values(pq.read_table(path / name).to_pylist()) if name.endswith(".parquet") else data
        for name, data in files(path).items()
    )
