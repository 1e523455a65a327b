"""Scripts that make other people's generators `command` methods. They run in those generators' own environments."""

import shutil
from pathlib import Path


def copy_into(folder: Path) -> None:
    """A script that is there already may have been edited, and stays."""
    for script in Path(__file__).parent.glob("[!_]*.py"):
        if not (folder / script.name).exists():
            shutil.copyfile(script, folder / script.name)
