"""Pair the cells of a learner's notebook with the cells of the edition that it began as."""

from difflib import SequenceMatcher

from ...cells import UNNAMED
from .editions import CellRecord, record_cell
from .notebook_file import FileCell
from .statements import imports_of

_MIN_SHARED_USES = 0.5
"""The share of the names that two cells must both use, if nothing but their position says that they are one cell."""


def match_unedited(hashes: list[str], other_hashes: list[str]) -> dict[int, int]:
    """Pair the equal hashes of two lists, and return the pairs of indexes. Repeated hashes are paired in order."""
    pairs = {}
    for block in SequenceMatcher(a=hashes, b=other_hashes, autojunk=False).get_matching_blocks():
        for offset in range(block.size):
            pairs[block.a + offset] = block.b + offset

    # What remains was moved.
    for index, cell_hash in enumerate(hashes):
        for other_index, other_hash in enumerate(other_hashes):
            if cell_hash == other_hash and index not in pairs and other_index not in pairs.values():
                pairs[index] = other_index
    return pairs


def match_cells(cells: list[FileCell], originals: list[CellRecord]) -> dict[int, int]:
    """Return the index of each cell's original, by the index of the cell. A cell that the learner added has none."""
    records = [record_cell(cell) for cell in cells]
    unedited = match_unedited([record.hash for record in records], [original.hash for original in originals])

    candidates = []
    for index, record in enumerate(records):
        if index in unedited:
            continue
        nearby_indexes = _originals_between_neighbours(index, unedited, original_count=len(originals))
        for original_index, original in enumerate(originals):
            likeness = _likeness(cells[index], record, original, is_nearby=original_index in nearby_indexes)
            if any(likeness):
                length_difference = abs(record.length - original.length)
                candidates.append(((*likeness, -length_difference), index, original_index))

    pairs = dict(unedited)
    for _rank, index, original_index in sorted(candidates, key=lambda candidate: candidate[0], reverse=True):
        if index not in pairs and original_index not in pairs.values():
            pairs[index] = original_index
    return pairs


def _originals_between_neighbours(index: int, unedited: dict[int, int], *, original_count: int) -> range:
    """Return the indexes of the originals that lay between the nearest unedited cells above and below a cell."""
    above = [each for each in unedited if each < index]
    below = [each for each in unedited if each > index]
    start = unedited[max(above)] + 1 if above else 0
    stop = unedited[min(below)] if below else original_count
    return range(start, stop)


def _likeness(cell: FileCell, record: CellRecord, original: CellRecord, *, is_nearby: bool) -> tuple[float, ...]:
    """Return the signs that a cell is an edit of an original, the strongest first. Each is 0 if it is absent."""
    defines = set(record.defines)
    if original.visible:
        defines -= imports_of(cell).keys()  # a cell is not the lesson's loop just because it imports `json`
    shared_definitions = _shared_part(defines, set(original.defines))

    has_same_name = record.name == original.name != UNNAMED

    shared_uses = _shared_part(set(record.uses), set(original.uses))
    if not cell.compiles:
        shared_uses = _MIN_SHARED_USES  # its names are not known, so only its position counts
    if not is_nearby or shared_uses < _MIN_SHARED_USES:
        shared_uses = 0
    return shared_definitions, has_same_name, shared_uses


def _shared_part(names: set[str], other_names: set[str]) -> float:
    """Return the share of all the names that is in both sets, from 0 to 1."""
    all_names = names | other_names
    if not all_names:
        return 0
    return len(names & other_names) / len(all_names)
