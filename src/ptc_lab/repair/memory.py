"""What the repair keeps of each response, and how a request finds the responses that it continues."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Protocol

from ..wire.kinds import answer_id, owner_of, question_id
from ..wire.values import Json


@dataclass(eq=False, slots=True)
class Remembered:
    """These fields are a stored format: see the store's version."""

    output: list[Json]
    ids: list[str] = field(default_factory=list)
    """The response's. There are several if the repair asked again, and the last is the one to continue."""
    done: dict[str, Json] = field(default_factory=dict)
    stored: bool = True
    parent: str | None = None
    """A key of the response whose calls its request answered."""
    answers: list[Json] = field(default_factory=list)
    """Those answers, if the calls were a program's."""
    compaction: object = None

    def marks(self) -> dict[str, str]:
        """Each key with a mark of its item. One key with two marks is an id that the endpoint reuses."""
        found = {f"id {name}": "" for name in self.ids}
        for item in self.output:
            mark = "" if item.get("type") == "program_output" else repr([item.get(each) for each in _TELLING])
            found |= dict.fromkeys(keys_of(item), mark)
        return found

    def programs(self, kind: str | None = None) -> set[str]:
        """Those that have any item here, or one of this type."""
        return {owner for item in self.output if kind in (None, item.get("type")) and (owner := owner_of(item))}


_TELLING = ("id", "call_id", "name", "arguments", "input", "code")


class Memory(Protocol):
    """The responses that one credential has received."""

    def find(self, keys: Collection[str]) -> dict[str, Remembered]:
        """A response is the same object each time that it is found."""

    def keep(self, turn: Remembered) -> None: ...


def keys_of(item: Json) -> list[str]:
    """A message's text is no key: two conversations may share it."""
    keys = [f"id {item['id']}"] if item.get("id") else []
    if name := item.get("call_id") or answer_id(item) or question_id(item):
        keys.append(f"{'end' if item.get('type') == 'program_output' else 'call'} {name}")
    return keys


class Recall:
    """The responses behind one request."""

    def __init__(self, memory: Memory, request: Json, items: list[Json]) -> None:
        self._memory = memory
        self._known: dict[str, Remembered] = {}
        self.opens: dict[Remembered, int] = {}
        """The endings that the request has no piece of, and the index before which each belongs."""
        previous = request.get("previous_response_id")
        keys = [keys_of(item) for item in items]
        self._fetch([f"id {previous}", *(key for each in keys for key in each)])
        self.previous = self._known.get(f"id {previous}") if previous else None
        owners = [next((self._known[key] for key in each if key in self._known), None) for each in keys]
        turns = dict.fromkeys(filter(None, [self.previous, *owners]))
        if previous or request.get("conversation"):
            self.turns = list(turns)
            return
        self._add_endings(turns, items, owners)
        ordered = self._with_ancestors(turns)
        whole = {program for turn in ordered for program in turn.programs("program")}
        self.turns = [turn for turn in ordered if turn.programs() <= whole]
        """In order. What is left of a program whose start is forgotten is of no use."""

    def _fetch(self, keys: Iterable[str]) -> None:
        self._known |= self._memory.find([key for key in keys if key not in self._known])

    def _add_endings(self, turns: dict[Remembered, None], items: list[Json], owners: list[Remembered | None]) -> None:
        """A client that knows no programs keeps nothing of the last response but a text. The answer before it tells."""
        ended = {program for turn in turns for program in turn.programs("program_output")}
        followed = {
            program: (owner, index + 1)
            for index, owner in enumerate(owners[:-1])
            if owner and answer_id(items[index]) and "role" in items[index + 1]
            for program in owner.programs() - ended
        }
        self._fetch(f"end {program}" for program in followed)
        for program, (owner, index) in followed.items():
            if (end := self._known.get(f"end {program}")) and end.parent in owner.marks():
                turns[end], self.opens[end] = None, index

    def _with_ancestors(self, turns: dict[Remembered, None]) -> list[Remembered]:
        """In the request's order, but each after its parent. A program needs all of its responses."""
        ordered: dict[Remembered, None] = {}
        endings = {self._known.get(end.parent or ""): end for end in self.opens}
        for last in (turn for turn in turns if turn not in self.opens):
            line, turn = dict[Remembered, None](), last
            while turn not in ordered and turn not in line:
                line[turn] = None
                if turn.parent and turn.programs() - turn.programs("program") and turn.parent not in self._known:
                    self._fetch([turn.parent])
                parent = self._known.get(turn.parent or "")
                if parent is None or not (parent in turns or parent.programs() & turn.programs()):
                    break
                turn = parent
            for turn in reversed(line):
                ordered[turn] = None
                if turn in endings:
                    ordered[endings[turn]] = None
        return list(ordered)
