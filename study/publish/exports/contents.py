"""What of a study may go out. Every format starts from here, so this is where the rest is kept back."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from analysis.wording import counted
from study.common import database
from study.common.frames import frame
from study.common.progress import Progress
from study.config.criteria import Asked
from study.models import Output, Study
from study.publish.exports.preferences import as_pairs, is_derived
from study.publish.exports.schema import VOTE_COLUMNS
from study.queries.looks import Looks, looks_at
from study.queries.pairs import meeting
from study.queries.shareable import shareable_grids, shareable_outputs, shareable_references
from study.queries.sources import sources_of
from study.queries.votes import votes_frame

SLICE = 10_000

_IMAGES = {"id": pl.Int64, "sha256": pl.String, "extension": pl.String, "width": pl.Int32, "height": pl.Int32}
_PROMPTS = {"id": pl.Int64, "key": pl.String, "text": pl.String}
_NAMES = ("rater", "prompt", "left", "right", "choice", "method", "criterion", "category", "exclusion_reason", "source")
_NUMBERS = ("margin", "rating", "rating_max", "rank", "picked", "place", "trial", "sample", "response_ms", "excluded")
_PICTURES = ("left_image", "right_image", "image", "reference")


@dataclass(frozen=True)
class Contents:
    """A study at one instant. `images` holds only those that may go out: outputs, grids and references.

    `own` is `votes_frame`, and `votes` has the imported ones after them.
    """

    study: Study
    own: pl.DataFrame
    votes: pl.DataFrame
    prompts: pl.DataFrame
    images: pl.DataFrame
    held_back: int
    methods: list[str]
    comparisons: list[tuple[str, str]]
    looks: Looks

    def rows(self, votes: pl.DataFrame) -> pl.DataFrame:
        """Some of the votes as datasets show them. The hash of an image that is held back is null."""
        shown = {name: pl.col(name).cast(pl.String) for name in _NAMES if name in votes}
        shown |= {name: pl.col(name) for name in _NUMBERS if name in votes}
        shown |= {name: _looked_up(votes[name], self.images, "sha256") for name in _PICTURES if name in votes}
        shown |= {
            "prompt_text": _looked_up(votes["prompt_id"], self.prompts, "text"),
            "time": pl.col("answered_at").cast(pl.Datetime("ms", "UTC")),
            **self._design(votes),
        }
        return votes.select(shown[name].alias(name) for name in VOTE_COLUMNS if name in shown)

    def _design(self, votes: pl.DataFrame) -> dict[str, pl.Expr]:
        """What `analyze` needs to know to give the study's own results."""
        rules = self.study.rules
        design = {
            "live": pl.lit(self.looks.live),
            "planned_votes": pl.lit(self.looks.planned_votes, pl.Int64),
            "simulated": pl.lit(rules.simulated),
        }
        if "left" in votes:
            left, right = pl.col("left").cast(pl.String), pl.col("right").cast(pl.String)
            # A method's name has no line break in it. Imported votes may be on two that the study does not compare.
            firsts = {f"{x}\n{y}": a for a, b in self.comparisons for x, y in ((a, b), (b, a))}
            sides = pl.concat_str(left, right, separator="\n")
            design["comparison_a"] = sides.replace_strict(firsts, default=None, return_dtype=pl.String)
        if "method" in votes:
            order = {name: at for at, name in enumerate(self.methods)}
            design["method_order"] = pl.col("method").cast(pl.String).replace_strict(order, return_dtype=pl.Int32)
        settings = {"baseline": rules.baseline, "votes_per_pair": rules.voting.votes_per_pair}
        return design | {name: pl.lit(value) for name, value in settings.items() if value}

    def slices(self, votes: pl.DataFrame, progress: Progress) -> Iterator[pl.DataFrame]:
        """`rows` a piece at a time, since texts and hashes make a vote several times larger. There is at least one."""
        for start in range(0, votes.height or 1, SLICE):
            yield self.rows(votes.slice(start, SLICE))
            progress("Writing votes", min(start + SLICE, votes.height), votes.height)

    def counted_pairs(self, criterion: Asked) -> tuple[pl.DataFrame, list[str]]:
        """One criterion's votes that results rest on, for formats that cannot mark the others, and a note on those."""
        pairs = as_pairs(self.votes, criterion, self.study.rules)
        noun = "pair" if is_derived(criterion, self.study.rules) else "vote"
        return pairs.remove("excluded"), left_out(int(pairs["excluded"].sum()), noun, "by excluded raters")

    @property
    def count(self) -> tuple[int, str]:
        """How many rows the votes take, and what to call one."""
        return self.votes.height, "row" if "rank" in self.votes or "picked" in self.votes else "vote"

    @property
    def notes(self) -> list[str]:
        return held_back_note(self.held_back)


def _looked_up(ids: pl.Series, table: pl.DataFrame, field: str) -> pl.Expr:
    """A join with a table that is sorted by id. A real one would hash the whole table again for every slice."""
    at = table["id"].search_sorted(ids)
    return pl.when(table["id"].gather(at, null_on_oob=True) == ids).then(table[field].gather(at, null_on_oob=True))


def gather(study: Study) -> Contents:
    with database.consistent_read():
        study = Study.objects.select_related("pool").get(pk=study.pk)
        own = votes_frame(study)
        sources = sources_of(study, own, looks_at(study, own))
        images, held_back = shareable_images(study)
        return Contents(
            study=study,
            own=own,
            votes=sources.votes,
            prompts=frame(study.pool.prompts.order_by("id"), _PROMPTS),
            images=images,
            held_back=held_back,
            methods=list(study.methods.values_list("name", flat=True)),
            comparisons=meeting(study),
            looks=sources.looks,
        )


def shareable_images(study: Study) -> tuple[pl.DataFrame, int]:
    """The images that may go out, and how many outputs and references may not."""
    # Asked for the images among these outputs, PostgreSQL expects few and compares each image with each output.
    columns = {f"image__{name}": kind for name, kind in _IMAGES.items()}
    outputs = frame(shareable_outputs(study), columns).rename(lambda name: name.removeprefix("image__")).unique("id")
    held_back = Output.objects.filter(method__study=study).values("image").distinct().count() - outputs.height
    parts = [outputs]
    if study.rules.voting.grid:
        parts.append(frame(shareable_grids(study), _IMAGES))
    if study.rules.shows_reference:
        parts.append(frame(shareable_references(study), _IMAGES).unique("id"))
        held_back += study.items.exclude(reference=None).values("reference").distinct().count() - parts[-1].height
    return pl.concat(parts).unique("id").sort("id"), held_back


def left_out(number: int, noun: str, which: str) -> list[str]:
    return [f"Left out: {counted(number, noun)} {which}."] if number else []


def held_back_note(number: int) -> list[str]:
    return left_out(number, "image", "(blank, withdrawn, or flagged or reported and not yet reviewed)")
