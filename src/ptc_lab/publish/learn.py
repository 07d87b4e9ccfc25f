"""Give the reader a copy of the notebooks to edit, and bring an earlier copy up to date without losing an edit."""

import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .. import contents
from ..wire.errors import PTCError
from .fingerprint import fingerprint

RECORD = ".ptc-lab-lessons.json"
"""Holds {"version": 1, "lessons": {name: fingerprint}}, for the edition of each lesson that the reader last got."""
RENAMED = {"08_quiz.py": "05b_quiz.py"}
UNRECORDED = {  # what 0.1.0 copied: it kept no record
    "00_start.py": "e86ac0bef0bc0012d280c2b2c4cc85f3",
    "01_what_ptc_is.py": "e6553e7aff8143dd488eedbfee4aecb3",
    "02_the_request.py": "2f35a8dfebe8bc969256e4e0d02ceed4",
    "03_one_exchange.py": "ab6bf7ad3efc54ee453a4a6818937f7e",
    "04_the_dropped_item.py": "c925ec1cd59de03df8fccb1491315d6a",
    "05_the_two_sided_fix.py": "659a5906bf1ec333a1ad0e9f81fae017",
    "06_the_same_bug_elsewhere.py": "cf50501f4bf9ac3e9e023eb57aa0b413",
    "07_check_your_stack.py": "50dbec42025a1308cdfed69c79ec1ef1",
    "08_quiz.py": "87d2d4535868a6ea51ab2b7790008b06",
}


def _read_record(path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    try:
        record = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        record = None
    match record:
        case {"version": 1, "lessons": dict(lessons)} if all(isinstance(each, str) for each in lessons.values()):
            return lessons
        case {"version": int(version)} if version > 1:
            raise PTCError(f"{path}: a later ptc-lab made this folder. Upgrade, or name another folder")
    raise PTCError(
        f"{path}: this record of the copied lessons is damaged. Delete it and run again; your edits are safe"
    )


def _write(path: Path, content: bytes) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".copying-") as staging:  # a full disk fails harmlessly
        Path(staging, path.name).write_bytes(content)
        Path(staging, path.name).replace(path)


def _is_ours(path: Path, *editions: str | None) -> bool:
    found = fingerprint(path)
    return found is not None and found in editions


def _retire(folder: Path, given: dict[str, str], course: set[str]) -> Iterator[str]:
    """Lessons that the course no longer has under that name."""
    for path in sorted(folder.iterdir()):
        name = path.name.replace(contents.NEW_VERSION_SUFFIX, ".py")
        if name in course or name not in UNRECORDED | given:
            continue
        successor = RENAMED.get(path.name)
        if _is_ours(path, given.get(name), UNRECORDED.get(name)):
            path.unlink()
            yield f"Removed {path.name}: " + (
                f"it is now {successor}." if successor else "the course no longer has it."
            )
        elif successor and not os.path.lexists(folder / successor):
            path.rename(folder / successor)  # under both names, two notebooks would claim one page
            given.pop(successor, None)
            yield f"Renamed your {path.name} to {successor}, the lesson's new name."


def _update(lesson: Path, folder: Path, given: dict[str, str]) -> Iterator[str]:
    name, latest = lesson.name, str(fingerprint(lesson))
    mine, beside = folder / name, folder / f"{lesson.stem}{contents.NEW_VERSION_SUFFIX}"
    last = given.get(name, UNRECORDED.get(name))
    editions = (latest, last, UNRECORDED.get(name))
    if not os.path.lexists(mine) or _is_ours(mine, *editions):
        if not _is_ours(mine, latest):
            done = f"Updated {name}, which you had not edited." if mine.exists() else f"Copied {name}."
            _write(mine, lesson.read_bytes())
            yield done
        if _is_ours(beside, *editions):
            beside.unlink()
            yield f"Removed {beside.name}: {name} is now that lesson."
    elif last == latest or _is_ours(beside, latest):
        yield f"Kept your {name}." + (f" The new lesson is {beside.name}." if beside.exists() else "")
    elif os.path.lexists(beside) and not _is_ours(beside, *editions):
        yield f"Kept your {name} and your {beside.name}. To get the latest lesson, move one away and run this again."
        return
    else:
        _write(beside, lesson.read_bytes())
        yield f"Kept your {name}, and put the new lesson beside it as {beside.name}."
    given[name] = latest


def copy_lessons(folder: Path) -> list[str]:
    """Returns what it did, a sentence for each file that it changed or that the reader has edited."""
    folder.mkdir(parents=True, exist_ok=True)
    recorded = _read_record(folder / RECORD)
    given, lessons = dict(recorded), [each.notebook for each in contents.lessons()]
    done = list(_retire(folder, given, {each.name for each in lessons}))
    for lesson in lessons:
        done += _update(lesson, folder, given)
    if given != recorded:
        _write(folder / RECORD, json.dumps({"version": 1, "lessons": given}, indent=1).encode())
    return done
