"""A study's report: its records as plain tables, the statistics of `analysis` on them, and one page with it all."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from study.models import Study


def write_report(study: "Study", out: Path) -> Path:
    """Write report.html, methods.{txt,tex}, figures/ and tables/ into `out`. Returns the page."""
    from study.publish.report.page import write  # Matplotlib takes half a second and 40 MB, so it loads only here.

    return write(study, out)
