"""Commands that take data out of an installation, and bring it back."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from analysis.wording import counted
from study.cli.shell import Slug, connect, get_study, out, progress_bars
from study.errors import UserError
from study.publish.exports import FORMATS

if TYPE_CHECKING:
    from study.publish.backup.manifest import Manifest

_FORMATS = " ".join(f"{name}: {each.summary}." for name, each in FORMATS.items())


def export(
    slug: Slug,
    format_: Annotated[str, typer.Option("--format", help=_FORMATS)] = "csv",
    path: Annotated[
        Path | None,
        typer.Option(
            "--out", help="A file; for dpo, hf and images, a new folder or a .zip. By default, a new one here."
        ),
    ] = None,
    criterion: Annotated[
        str | None, typer.Option(help="For dpo and arena, which of the study's criteria to take.")
    ] = None,
) -> None:
    """Write a study's votes, or its images, as a dataset."""
    study = get_study(slug)
    from study.publish import exports

    format_ = format_.lower()
    if path is None:
        suffix = FORMATS[format_].suffix if format_ in FORMATS else ""
        path = Path(slug + (suffix if suffix == f".{format_}" else f"-{format_}{suffix.removesuffix('.zip')}"))
        if path.exists():
            raise UserError(f"{path} already exists. Say where to write with --out.")
    with progress_bars() as progress:
        exported = exports.export(study, format_, path, progress, criterion)
    out.print(" ".join([f"Wrote {counted(exported.count, exported.noun)} to {path}.", *exported.notes]))


def backup(file: Annotated[Path, typer.Argument(help="The archive to write, such as backup.zip.")]) -> None:
    """Save the database and the images in one archive. The site can keep running."""
    connect()
    from study.publish.backup.saving import save

    with progress_bars() as progress:
        saved = save(file, progress)
    out.print(f"Saved {_contents(saved.manifest)} to {file}.")
    if saved.lost:
        raise UserError(
            f"The backup lacks {counted(len(saved.lost), 'image')} that storage has lost or damaged, such as "
            f"{saved.lost[0]}. It is otherwise complete. `diptych doctor` looks into it."
        )


def restore(
    file: Annotated[Path, typer.Argument(help="An archive that `diptych backup` wrote.")],
    force: Annotated[bool, typer.Option("--force", help="Overwrite the data that this installation has.")] = False,
) -> None:
    """Check a backup and restore it, into SQLite or PostgreSQL."""
    connect()
    from study.publish.backup import restoring

    with progress_bars() as progress:
        manifest = restoring.restore(file, progress, overwrite=force)
    out.print(f"Restored {_contents(manifest)}, as of {manifest.created_at:%Y-%m-%d %H:%M} UTC.")


def _contents(manifest: "Manifest") -> str:
    studies, raters, images = (manifest.tables[f"study_{table}"].rows for table in ("study", "rater", "image"))
    noun = "study" if studies == 1 else "studies"
    return f"{studies:,} {noun}, {counted(raters, 'rater')} and {counted(images, 'image')}"
