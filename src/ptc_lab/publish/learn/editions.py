"""Describe a lesson as a release had it, well enough to tell later which cells the learner has edited.

Learners' folders store these records, so the same cell must get the same hash in every release and every Python.
"""

import ast
import hashlib
import json
from collections import Counter

from pydantic import BaseModel

from ...cells import UNNAMED
from .notebook_file import BUILTINS, FileCell, Notebook

_HASH_LENGTH = 16


class CellRecord(BaseModel):
    """One cell of an edition. The hash recognises it unedited, and the other fields help to recognise it edited."""

    hash: str
    length: int
    name: str = UNNAMED
    """The name that the cell has in every later edition."""
    visible: bool = False
    defines: list[str] = []
    uses: list[str] = []


class Edition(BaseModel):
    """A lesson as one release had it."""

    fingerprint: str
    outside_cells: str
    """A hash of the text that is in no cell."""
    app_options: dict[str, str]
    cells: list[CellRecord]


def record_edition(notebook: Notebook) -> Edition:
    """Return the record of a lesson that nobody has edited."""
    return Edition(
        fingerprint=fingerprint(notebook),
        outside_cells=hash_outside_cells(notebook),
        app_options=notebook.app_options,
        cells=[record_cell(cell) for cell in notebook.cells],
    )


def record_cell(cell: FileCell) -> CellRecord:
    """Return the record of one cell."""
    return CellRecord(
        hash=hash_cell(cell),
        length=len(cell.code),
        name=cell.name,
        visible=not cell.is_hidden,
        defines=sorted(cell.defines),
        uses=sorted(cell.uses - BUILTINS),
    )


def find_edition(notebook: Notebook, candidates: list[Edition], recorded: Edition | None) -> Edition:
    """Return the edition that a notebook began as. `recorded` is the candidate that the manifest names, if any.

    The manifest can be wrong: the learner may have put an older file back, or a run may have been interrupted.
    """
    own_fingerprint = fingerprint(notebook)
    for edition in candidates:
        if edition.fingerprint == own_fingerprint:
            return edition

    if recorded is not None:
        count_to_beat = count_unedited_cells(notebook, recorded)
        candidates = [recorded, *(each for each in candidates if count_unedited_cells(notebook, each) > count_to_beat)]

    def likeness(edition: Edition) -> float:
        # If the learner has edited every cell, the names in the cells still tell the editions apart.
        match_count = count_unedited_cells(notebook, edition) + count_similar_cells(notebook, edition)
        return match_count / (len(notebook.cells) + len(edition.cells))

    return max(candidates, key=likeness)


def count_unedited_cells(notebook: Notebook, edition: Edition) -> int:
    """Count the edition's cells that the notebook has unedited."""
    own_hashes = Counter(hash_cell(cell) for cell in notebook.cells)
    return (own_hashes & Counter(cell.hash for cell in edition.cells)).total()


def count_similar_cells(notebook: Notebook, edition: Edition) -> int:
    """Count the edition's cells for which the notebook has one that defines and uses the same names."""
    own_names = Counter(_names_in(record_cell(cell)) for cell in notebook.cells)
    return (own_names & Counter(_names_in(cell) for cell in edition.cells)).total()


def _names_in(cell: CellRecord) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return tuple(cell.defines), tuple(cell.uses)


def fingerprint(notebook: Notebook) -> str:
    """Return a hash of everything in a notebook that a person writes.

    It leaves out what marimo rewrites whenever it saves: its version, and the signatures, returns and layout.
    """
    cells = [[cell.code, cell.options, _chosen_name(cell)] for cell in notebook.cells]
    return _hash([cells, notebook.app_options, notebook.outside_cells])


def hash_cell(cell: FileCell) -> str:
    """Return a hash of a cell's code. Disabling the cell changes it too, but showing or hiding the code does not."""
    return _hash([cell.code, cell.options.get("disabled") == "True"])


def hash_outside_cells(notebook: Notebook) -> str:
    """Return a hash of the text that is in no cell."""
    return _hash(notebook.outside_cells)


def _chosen_name(cell: FileCell) -> str:
    """Return the cell's name, unless marimo may change it. marimo names a cell after its only function or class."""
    statements = ast.parse(cell.code).body if cell.compiles else []
    match statements:
        case [ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef()]:
            return UNNAMED
    return cell.name


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:_HASH_LENGTH]
