"""Several files' votes as one table, in which a prompt or a method has one name."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations

import polars as pl

from analysis.answers import MARK_COLUMNS, SHAPES, Answers, encode_answers
from analysis.errors import InputError
from analysis.marks import RepeatedMethod
from analysis.pairing import ordered_pairs, sides_by_criterion
from analysis.tables import ROW
from analysis.votefiles.cells import mapped, one_case, tidy
from analysis.votefiles.columns import PROMPT_IDS, PROMPT_TEXTS, SPELLINGS
from analysis.votefiles.reading import File
from analysis.votes import COLUMNS, Pair
from analysis.wording import listed

METHODS = ("left", "right", "method")


@dataclass(frozen=True)
class VoteFile:
    """A table for `summarise`, with the sides, the kind of interval and the rest that an export of ours asks for.

    `texts` has each prompt's text, where the files give one beside its id. `real` is true if a row says that it is not
    simulated.
    """

    votes: pl.DataFrame
    comparisons: list[Pair]
    live: bool
    planned_votes: int | None
    simulated: bool
    real: bool
    notes: list[str]
    baseline: str | None
    majority: bool
    texts: dict[str, str]
    rows: list[tuple[str, pl.Series]]  # Each file's name, and its numbers for the rows that it gave.

    def where(self, position: int) -> str:
        """The file and the row that a row of `votes` came from."""
        for name, numbers in self.rows:
            if position < len(numbers):
                return f"{name}, row {numbers[position]}"
            position -= len(numbers)
        raise IndexError(position)

    def on_scale(self, lowest: float, highest: float) -> "VoteFile":
        if "rating" not in self.votes:
            raise InputError("Only ratings have a scale, and the files hold none.")
        return replace(self, votes=self.votes.with_columns(rating_min=lowest, rating_max=highest))

    def against(self, baseline: str) -> "VoteFile":
        """With this method as the baseline. Its pairs come first, by name, with step-200 before step-1000."""
        pairs = sides_by_criterion(self.answers, (), baseline).values()
        others = {a for each in pairs for a, b in each if b == baseline}
        if not others:
            methods = sorted({method for part in self.answers.parts.values() for method in part.rows.methods})
            raise InputError(f"Nothing is compared with “{baseline}”. The methods are {listed(methods, 12)}.")
        first = [(method, baseline) for method in sorted(others, key=_by_number)]
        rest = [pair for pair in self.comparisons if baseline not in pair]
        return replace(self, baseline=baseline, comparisons=first + rest)

    @cached_property
    def answers(self) -> Answers:
        try:
            return encode_answers(self.votes)
        except RepeatedMethod as error:
            raise InputError(error.at(" and ".join(map(self.where, error.rows)))) from None


def _by_number(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def joined(files: list[File]) -> VoteFile:
    _check_spellings(files)
    simulated, real = ([file.name for file in files if file.says("simulated") == kind] for kind in (True, False))
    if simulated and real:
        raise InputError(f"The votes in {simulated[0]} are simulated and those in {real[0]} are not. Keep them apart.")
    tables, notes, planned = [files[0].table], files[0].notes, None
    if len(files) > 1:
        tables = _with_common_prompts(files)
        _check_overlap(files, tables)
        notes = [f"{file.name}: {note}" for file in files for note in file.notes]
    else:
        planned = files[0].constant("planned_votes")  # One study's plan says nothing of several studies together.
    votes = pl.concat(tables, how="diagonal")
    texts = (
        dict(votes.select("prompt", "prompt_text").unique("prompt").drop_nulls().rows())
        if {"prompt", "prompt_text"} <= set(votes.columns)
        else {}
    )
    votes = votes.select(name for name in (*COLUMNS, *MARK_COLUMNS, "response_ms") if name in votes)
    if "excluded" in votes:
        votes = votes.with_columns(pl.col("excluded").fill_null(False))
    if "trial" in votes and (numbers := votes["trial"].cast(pl.Int64, strict=False)).count() == votes["trial"].count():
        votes = votes.with_columns(numbers)  # They are coded several times faster than text.
    if "criterion" in votes:
        votes = votes.with_columns(one_case(votes["criterion"]))
    # Where two files turn a pair different ways, the first has its way.
    sides = {frozenset(pair): pair for file in reversed(files) for pair in _comparisons(file) | _ordered(file)}
    baselines = {file.constant("baseline") for file in files}
    return VoteFile(
        votes=votes,
        comparisons=sorted(sides.values(), key=lambda pair: tuple(map(_by_number, pair))),
        live=any(file.says("live") for file in files),
        planned_votes=planned,
        simulated=bool(simulated),
        real=any(file.real for file in files),
        notes=notes,
        baseline=baselines.pop() if len(baselines) == 1 else None,
        majority=all((file.constant("votes_per_pair") or 0) > 1 for file in files),
        texts=texts,
        rows=[(file.name, file.table[ROW]) for file in files],
    )


def _check_spellings(files: list[File]) -> None:
    """Only within an export of ours are two spellings known to be two methods."""
    spellings: dict[str, set[str]] = {}
    for file in files:
        columns = [name for name in METHODS if name in file.table]
        names = pl.concat(file.table.select(columns).get_columns()).drop_nulls().unique(maintain_order=True).to_list()
        exempt = set(names) if file.exported else set()
        for name in names:
            others = spellings.setdefault(name.lower(), set())
            if name not in others and others - exempt:
                row = file.table.filter(pl.any_horizontal(pl.col(columns) == name))[ROW][0]
                raise InputError(
                    f"{file.name}, row {row}: the methods “{name}” and “{min(others)}” differ only in letter case. "
                    "Spell them alike if they are one method, or rename one."
                )
            others.add(name)


def _ids_and_texts(file: File) -> tuple[pl.Series | None, pl.Series | None]:
    """A column called `prompt` can be either. Beside the one it is the other, and alone it is told by its spaces."""
    prompt, ids, texts = (file.table.get_column(name, default=None) for name in ("prompt", "prompt_id", "prompt_text"))
    if prompt is None:
        return None, None
    called = SPELLINGS.get(file.sources["prompt"])
    if called in PROMPT_IDS + PROMPT_TEXTS:
        is_text = called in PROMPT_TEXTS
    elif ids is not None or texts is not None:
        is_text = texts is None
    else:
        spaced = prompt.drop_nulls().unique().cast(pl.String).str.contains(r"\s|[^\x00-\u2e7f]")  # Or CJK, with none.
        is_text = spaced.sum() > len(spaced) / 2
    if is_text:
        texts = prompt
    else:
        ids = prompt
    return ids, None if texts is None else mapped(texts, tidy)


def _with_common_prompts(files: list[File]) -> list[pl.DataFrame]:
    """The tables with ids in all of them or texts in all. Otherwise one prompt would count as two."""
    keys = [_ids_and_texts(file) for file in files]
    both = [pl.DataFrame({"id": ids, "text": texts}) for ids, texts in keys if ids is not None and texts is not None]
    pairs = pl.concat(both).drop_nulls().unique() if both else pl.DataFrame(schema=["id", "text"])
    text_of = dict(pairs.unique("id", keep="none").iter_rows())
    only_texts = [
        file.name for file, (ids, texts) in zip(files, keys, strict=True) if ids is None and texts is not None
    ]
    every_text = all(ids is None or texts is not None for ids, texts in keys)
    by_text = bool(only_texts) or every_text or len(text_of) < pairs.height
    tables = []
    for file, (ids, texts) in zip(files, keys, strict=True):
        if by_text and ids is not None and texts is None:
            texts = mapped(ids, text_of.get)
            lost = ids.filter(texts.is_null()).drop_nulls()
            if len(lost):
                raise InputError(_unjoinable(file.name, lost[0], only_texts))
        key = texts if by_text else ids
        tables.append(file.table if key is None else file.table.with_columns(prompt=key))
    return tables


def _unjoinable(file: str, prompt_id: str, only_texts: list[str]) -> str:
    clash = f"{only_texts[0]} by their texts" if only_texts else "the other files give one id to different texts"
    return (
        f"{file} names prompts by id and {clash}, and nothing says which text “{prompt_id[:80]}” stands for. "
        f"Add a prompt_text column to {file}, so that one prompt is not counted as two."
    )


def _check_overlap(files: list[File], tables: list[pl.DataFrame]) -> None:
    """A later export holds an earlier one's votes, which would then count twice."""
    for (file, table), (other, larger) in permutations(zip(files, tables, strict=True), 2):
        shared = [
            name for name in {*COLUMNS, "method", *SHAPES} if name in table and name in larger and name != "excluded"
        ]
        alike = all((name in table) == (name in larger) for name in ("criterion", *SHAPES))
        identified = "rater" in shared and "prompt" in shared and alike
        repeated = identified and table.join(larger, on=shared, how="anti", nulls_equal=True).is_empty()
        if repeated or file.name == other.name:
            raise InputError(f"Every vote in {file.name} is also in {other.name}. Leave one out, or they count twice.")


def _ordered(file: File) -> set[Pair]:
    """The pairs among an export's rated, ranked or picked methods, turned as its study turns them."""
    if "method_order" not in file.table or "method" not in file.table:
        return set()
    table = file.table.drop_nulls(["method", "method_order"])
    methods = table.group_by("method").agg(pl.min("method_order")).sort("method_order", "method")["method"].to_list()
    pairs = set(ordered_pairs(methods, file.constant("baseline")))
    if "trial" not in table:
        return pairs
    different = table.group_by("trial").agg(pl.col("method").hash().sum()).unique("method")
    sets = table.join(different, on="trial", how="semi").group_by("trial").agg(names="method")
    met = {frozenset(pair) for names in sets["names"].to_list() for pair in permutations(set(names), 2)}
    return {pair for pair in pairs if frozenset(pair) in met}


def _comparisons(file: File) -> set[Pair]:
    pairs: set[Pair] = set()
    if "comparison_a" not in file.table:
        return pairs
    sides = file.table.lazy().group_by("comparison_a", "left", "right").agg(pl.col(ROW).min()).drop_nulls().sort(ROW)
    for first, left, right, row in sides.collect(engine="streaming").rows():
        second = {left: right, right: left}.get(first)
        if second is None or (second, first) in pairs:
            raise InputError(
                f"{file.name}, row {row}: comparison_a must name the same one of a pair's methods on every row."
            )
        if first != second:
            pairs.add((first, second))
    return pairs
