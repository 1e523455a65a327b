"""One study of a site."""

import os
import tempfile
import time
import warnings
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from diptych import display, uploads
from diptych.connection import JSON, Connection, Error
from diptych.display import Results
from diptych.prompts import Photos, Prompts, as_records
from diptych.uploads import Image

if TYPE_CHECKING:
    import polars as pl

POLL_S = 0.5


def path_of(slug: str) -> str:
    return f"/studies/{_segment(slug)}"


def _segment(name: str) -> str:
    return quote(name, safe="") if name.strip(".") else "-"  # Dots alone would lead to another route.


def with_files(connection: Connection, files: Mapping[str, Image] | None, keys: JSON) -> JSON:
    if not files:
        return keys
    return keys | {
        "files": dict(zip(files, uploads.send(connection, list(files.items()), "Files").hashes, strict=True))
    }


class Study:
    """Its properties ask the site each time, so they are never out of date."""

    def __init__(self, connection: Connection, info: JSON) -> None:
        self.slug: str = info["slug"]
        self._connection, self._path, self._pool = connection, path_of(self.slug), f"/pools/{info['pool_id']}"

    def __repr__(self) -> str:
        return f"<diptych.Study {self.slug}>"

    def _repr_html_(self) -> str:
        return display.of_study(self.status(), self.link)

    def _call(self, method: str, path: str = "", body: Any = None, **query: Any) -> Any:
        return self._connection.call(method, self._path + path, body, **query)

    @property
    def link(self) -> str:
        """The address to give to raters. For this machine's home it works while `diptych serve` runs."""
        return self._call("GET")["link"]

    @property
    def state(self) -> str:
        """draft, open, paused or closed."""
        return self._call("GET")["state"]

    @property
    def settings(self) -> JSON:
        return self._call("GET")["settings"]

    @property
    def methods(self) -> dict[str, JSON]:
        return self._call("GET")["methods"]

    @property
    def prompts(self) -> dict[str, str]:
        """The texts by id."""
        return {each["id"]: each["text"] for each in self._connection.pages(f"{self._pool}/prompts")}

    def status(self) -> JSON:
        """What `diptych status --json` prints, and the `obstacles` to opening. This is no look at the win rates."""
        return self._call("GET", "/status")

    def update(self, *, files: Mapping[str, Image] | None = None, **keys: Any) -> None:
        """Change keys of the study file. Sections are merged, and None restores a default."""
        self._call("PATCH", body=with_files(self._connection, files, keys))

    def add_prompts(self, prompts: Prompts, *, photos: Photos = None) -> None:
        self._connection.call(
            "POST", f"{self._pool}/prompts", {"prompts": as_records(self._connection, prompts, photos)}
        )

    def add_method(self, name: str, kind: str, **settings: Any) -> None:
        """One that the site's workers draw or select with. `add_images` adds an import by itself."""
        self.update(methods={name: {"kind": kind} | settings})

    def remove_method(self, name: str) -> None:
        self._call("DELETE", "/methods", name=name)

    def retire(self, *methods: str, retired: bool = True) -> None:
        """Give the comparison of these methods no more votes. It keeps its results."""
        self._call("PUT", "/retired", {"methods": methods, "retired": retired})

    def add_images(
        self,
        method: str,
        images: "Mapping[Any, Image | Sequence[Image]]",
        *,
        trust_ids: bool = False,
        progress: bool = True,
    ) -> JSON:
        """Give a method its images by prompt id, all or none: a PIL image, a path, or a list of them as its samples.

        A method that the study lacks is added, and joins a running study. `trust_ids` accepts an image that names
        another prompt or was imported for one. Returns how many `prompts` have images, how many are `missing`, and
        how many files were `uploaded` because the site lacked them.
        """
        if not isinstance(images, Mapping):
            raise TypeError("Give the images as a dict by prompt id, since their order alone could be mistaken.")
        groups = {str(key): _several(given) for key, given in images.items()}
        if len(groups) < len(images):
            raise Error("A prompt's id is given twice, once as a number and once as a text.")
        hashes: dict[str, list[str]] = {key: [] for key in groups}
        uploaded = 0
        for part, study in ((slice(1), self.slug), (slice(1, None), None)):  # Raters surely see each prompt's first.
            listed = [(key, image) for key, group in groups.items() for image in group[part]]
            named = [(_name_of(key, image), image) for key, image in listed]
            sent = uploads.send(self._connection, named, method, study=study, bar=progress)
            uploaded += sent.new
            for (key, _), sha256 in zip(listed, sent.hashes, strict=True):
                hashes[key].append(sha256)
        body = {"method": method, "images": hashes, "trust_ids": trust_ids}
        given = self._call("POST", "/images", body)
        if not given["compared"] and self._call("GET")["compare"]:
            warnings.warn(f"“{method}” is in no comparison, so no rater will see it. Update `compare`.", stacklevel=2)
        return given | {"uploaded": uploaded}

    def generate(self, *, wait: bool = True) -> None:
        """Have workers make the images that the study lacks."""
        self._connection.run("POST", f"{self._path}/generation")
        self._follow("Generating", wait)

    def score(self, scorer: str) -> dict[str, JSON]:
        """Have workers score every output. Returns each method's mean."""
        self._connection.run("POST", f"{self._path}/scoring", {"scorer": scorer})
        self._follow(f"Scoring with {scorer}", wait=True)
        return self.scores().get(scorer.lower(), {})

    def _follow(self, task: str, wait: bool) -> None:
        work = self._call("GET", "/generation")
        with uploads.progress_bar(task, 0, shown=wait and work["busy"]) as report:
            while wait and work["busy"]:
                time.sleep(POLL_S)
                work = self._call("GET", "/generation")
                report(*(sum(step[key] for step in work["steps"]) for key in ("finished", "total")))
        if wait and work["failures"]:
            raise Error("\n".join(f"{each['method']} failed: {each['reason']}" for each in work["failures"][:10]))

    def scores(self) -> dict[str, dict[str, JSON]]:
        """By scorer and then by method: the mean `value`, and over how many `images`."""
        return self._call("GET", "/scores")

    def add_scores(self, rows: "Iterable[JSON] | pl.DataFrame", *, lower_is_better: Sequence[str] = ()) -> None:
        """Scores of your own. Each row has a `prompt`, a `method`, a `scorer` and a `score`."""
        lower = [lower_is_better] if isinstance(lower_is_better, str) else lower_is_better
        self._call("POST", "/scores", {"rows": _rows(rows), "lower_is_better": lower})

    def add_votes(self, source: str, rows: "Iterable[JSON] | pl.DataFrame", *, criterion: str | None = None) -> JSON:
        """Votes that were collected elsewhere, with the columns that `diptych analyze` reads."""
        return self._call("POST", "/votes", {"source": source, "rows": _rows(rows), "criterion": criterion})

    def open(self) -> None:
        self._connection.run("POST", f"{self._path}/open")

    def pause(self) -> None:
        self._call("POST", "/pause")

    def close(self) -> None:
        self._call("POST", "/close")

    def delete(self, *, with_votes: bool = False) -> None:
        self._connection.run("DELETE", self._path, with_votes=with_votes)

    def publish(self, *, live: bool = False) -> str:
        """Show everyone the results or, with `live`, a leaderboard while the study runs. Returns its address."""
        return self._call("PUT", "/publication", {"live": live})["link"]

    def unpublish(self) -> None:
        self._call("DELETE", "/publication")

    def results(self) -> Results:
        """What `diptych results --json` prints. Before the study closes this is a look, which widens its intervals."""
        return Results(self._call("GET", "/results"))

    def votes(self) -> "pl.DataFrame":
        """The rows of the jsonl export. This is a look too."""
        import polars as pl

        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "votes.jsonl")
            self._export("jsonl", None, path)
            if not path.stat().st_size:
                return pl.DataFrame(schema=dict.fromkeys(("rater", "prompt", "left", "right", "choice"), pl.String))
            frame = pl.read_ndjson(path, infer_schema_length=None)
        return frame.with_columns(pl.col("time").cast(pl.String).str.to_datetime(time_unit="ms", time_zone="UTC"))

    def raters(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(list(self._connection.pages(f"{self._path}/raters")), infer_schema_length=None)

    def answers(self, what: Literal["practice", "survey"]) -> "pl.DataFrame":
        import polars as pl

        rows = self._connection.pages(f"{self._path}/answers/{_segment(what)}")
        return pl.DataFrame(list(rows), infer_schema_length=None)

    def exclude(self, rater: str, reason: str) -> None:
        self._call("PUT", f"/raters/{_segment(rater)}", {"excluded": True, "reason": reason})

    def restore(self, rater: str) -> None:
        self._call("PUT", f"/raters/{_segment(rater)}", {"excluded": False})

    def history(self) -> list[JSON]:
        return list(self._connection.pages(f"{self._path}/history"))

    def export(self, format: str, path: "str | os.PathLike[str]", *, criterion: str | None = None) -> Path:
        """Write a dataset, the "report" or the "payments". One that is a folder becomes a zip if `path` ends so."""
        out = Path(path).expanduser()
        if out.is_dir() and any(out.iterdir()):
            raise Error(f"{out} already exists and is not an empty folder. Remove it, or choose another name.")
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            dir=out.parent, prefix=".diptych-"
        ) as folder:  # It appears whole or not at all.
            made = Path(folder, "download")
            job = self._export(format, criterion, made)
            if job["file"].endswith(".zip") and out.suffix.lower() != ".zip":
                made = _unpacked(made, Path(job["file"]).stem)
            made.replace(out)
        for note in job["notes"]:
            warnings.warn(note, stacklevel=2)
        return out

    def _export(self, format: str, criterion: str | None, to: Path) -> JSON:
        job = self._connection.finish(self._call("POST", "/exports", {"format": format, "criterion": criterion}))
        self._connection.download(f"/jobs/{job['key']}/file", to)
        self._connection.discard(job)
        return job


def _several(given: Any) -> list[Image]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _name_of(key: str, image: Image) -> str:
    """For messages. Uploads keep only the last part of a path."""
    return Path(image).name if isinstance(image, str | os.PathLike) else f"The image of {key}".replace("/", " ")


def _rows(rows: Any) -> list[JSON]:
    return rows.to_dicts() if hasattr(rows, "to_dicts") else list(rows)


def _unpacked(archive: Path, name: str) -> Path:
    """The report's zip holds a folder called `name`."""
    folder = archive.with_name("unpacked")
    folder.mkdir()
    with zipfile.ZipFile(archive) as file:
        file.extractall(folder)
    return folder / name if [each.name for each in folder.iterdir()] == [name] else folder
