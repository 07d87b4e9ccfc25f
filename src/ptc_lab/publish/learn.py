"""Give the reader a copy of the notebooks to edit."""

import subprocess
import sys
from pathlib import Path

from .. import contents

MARIMO_OPTIONS = ("--skip-update-check", "--config", "runtime.auto_instantiate=true")


def copy_lessons(folder: Path) -> tuple[int, int]:
    """Copy the notebooks that the folder lacks. Returns how many were copied, and how many were there."""
    folder.mkdir(parents=True, exist_ok=True)
    notebooks, copied = [each.notebook for each in contents.lessons()], 0
    for notebook in notebooks:
        try:
            with (folder / notebook.name).open("xb") as copy:
                copy.write(notebook.read_bytes())
        except FileExistsError:
            continue
        copied += 1
    return copied, len(notebooks) - copied


def edit(folder: Path) -> int:
    try:
        return subprocess.call([sys.executable, "-m", "marimo", "edit", *MARIMO_OPTIONS, str(folder.resolve())])
    except KeyboardInterrupt:
        return 0
