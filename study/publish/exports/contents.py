"""What of a study may go out. Every format starts from here, so this is where the rest is kept back."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from analysis.wording import counted
from study.common import database
from study.common.frames import frame
from study.common.progress import Progress
from study.models import Output, Study
from study.queries.looks import Looks, looks_at
from study.queries.shareable import shareable_outputs
from study.queries.votes import votes_frame

SLICE = 10_000

_IMAGES = {"id": pl.Int64, "sha256": pl.String, "extension": pl.String, "width": pl.Int32, "height": pl.Int32}
_PROMPTS = {"id": pl.Int64, "key": pl.String, "text": pl.String}


@dataclass(frozen=True)
class Contents:
    """A study at one instant. `votes` is `votes_frame`; `images` holds only those that may go out."""

    study: Study
    votes: pl.DataFrame
    prompts: pl.DataFrame
    images: pl.DataFrame
    held_back: int
    comparisons: list[tuple[str, str]]
    looks: Looks

    def rows(self, votes: pl.DataFrame) -> pl.DataFrame:
        """Some of the votes as datasets show them. The hash of an image that is held back is null."""
        left, right = pl.col("left").cast(pl.String), pl.col("right").cast(pl.String)
        # A method's name has no line break in it.
        straight = pl.concat_str(left, right, separator="\n").is_in([f"{a}\n{b}" for a, b in self.comparisons])
        return votes.select(
            pl.col("rater", "prompt", "left", "right", "choice").cast(pl.String),
            prompt_text=_looked_up(votes["prompt_id"], self.prompts, "text"),
            category=pl.col("category").cast(pl.String),
            left_image=_looked_up(votes["left_image"], self.images, "sha256"),
            right_image=_looked_up(votes["right_image"], self.images, "sha256"),
            time=pl.col("answered_at").cast(pl.Datetime("ms", "UTC")),
            response_ms="response_ms",
            excluded="excluded",
            exclusion_reason=pl.col("exclusion_reason").cast(pl.String),
            comparison_a=pl.when(straight).then(left).otherwise(right),
            live=self.looks.live,
            planned_votes=pl.lit(self.looks.planned_votes, pl.Int64),
            simulated=self.study.rules.simulated,
        )

    def slices(self, votes: pl.DataFrame, progress: Progress) -> Iterator[pl.DataFrame]:
        """`rows` a piece at a time, since texts and hashes make a vote several times larger. There is at least one."""
        for start in range(0, votes.height or 1, SLICE):
            yield self.rows(votes.slice(start, SLICE))
            progress("Writing votes", min(start + SLICE, votes.height), votes.height)

    def counted_votes(self) -> tuple[pl.DataFrame, list[str]]:
        """The votes that results rest on, for formats that cannot mark the others, and a note on those."""
        excluded = int(self.votes["excluded"].sum())
        return self.votes.filter(~pl.col("excluded")), left_out(excluded, "vote", "by excluded raters")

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
        votes = votes_frame(study)
        images, held_back = shareable_images(study)
        return Contents(
            study=study,
            votes=votes,
            prompts=frame(study.pool.prompts.order_by("id"), _PROMPTS),
            images=images,
            held_back=held_back,
            comparisons=list(study.arms().values()),
            looks=looks_at(study, votes),
        )


def shareable_images(study: Study) -> tuple[pl.DataFrame, int]:
    """The images that may go out, and how many may not."""
    # Asked for the images among these outputs, PostgreSQL expects few and compares each image with each output.
    columns = {f"image__{name}": kind for name, kind in _IMAGES.items()}
    table = frame(shareable_outputs(study), columns).rename(lambda name: name.removeprefix("image__"))
    table = table.unique("id").sort("id")
    return table, Output.objects.filter(method__study=study).values("image").distinct().count() - table.height


def left_out(number: int, noun: str, which: str) -> list[str]:
    return [f"Left out: {counted(number, noun)} {which}."] if number else []


def held_back_note(number: int) -> list[str]:
    return left_out(number, "image", "(blank, withdrawn, or flagged or reported and not yet reviewed)")
