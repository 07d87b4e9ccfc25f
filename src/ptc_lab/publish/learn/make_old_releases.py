"""Write old_releases.json from the history of the repository. Run it in a clone:

    python dev.py python -m ptc_lab.publish.learn.make_old_releases

No later release needs an entry, because its folders record their own cells.
"""

import io
import subprocess
import zipfile

from ...assets import ROOT
from .editions import Edition, record_edition
from .notebook_file import read_notebook
from .old_releases import TABLE_FILE, TABLE_TYPE, with_exercises_as_cells

COMMITS = {"0.1.0": "ff04fcd", "0.2.0": "b9ee9b6"}

# The cells of these releases had no names. Each entry is a lesson's number and a variable that one of its visible
# cells defines, with the name that the cell has in later releases.
_CELL_NAMES = {
    "0.1.0": {
        ("03", "PROGRAM"): "program",
        ("05", "replay"): "parser",
    },
    "0.2.0": {
        ("01", "ask"): "stock_agent",
        ("02", "TOOLS"): "tool_definitions",
        ("03", "agent"): "loop",
        ("03", "PROGRAM"): "program",
        ("04", "agent"): "loop_with_parser",
        ("05", "replay"): "parser",
        ("05", "agent"): "loop_from_memory",
        ("06", "collect"): "collect",
        ("07", "agent"): "tested_loop",
        ("08", "connect"): "repaired_client",
        ("09", "agent"): "refund_agent",
    },
}


def make_table(archives: dict[str, bytes]) -> bytes:
    """Return the content of old_releases.json, given a zip archive of each release's lessons."""
    table = {release: _record_release(release, archive) for release, archive in archives.items()}
    return TABLE_TYPE.dump_json(table, exclude_defaults=True) + b"\n"


def _record_release(release: str, archive: bytes) -> dict[str, Edition]:
    editions = {}
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        for file_name in sorted(files.namelist()):
            notebook = with_exercises_as_cells(read_notebook(files.read(file_name)))
            edition = record_edition(notebook)
            for cell in edition.cells:
                for variable in cell.defines:
                    cell.name = _CELL_NAMES[release].get((file_name[:2], variable), cell.name)
            editions[file_name] = edition
    return editions


def _archive_from_git(commit: str) -> bytes:
    return subprocess.check_output(["git", "archive", "--format=zip", f"{commit}:lessons"], cwd=ROOT)


if __name__ == "__main__":
    TABLE_FILE.write_bytes(make_table({release: _archive_from_git(commit) for release, commit in COMMITS.items()}))
