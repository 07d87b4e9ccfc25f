"""Finds the remembered responses that a history continues. With `endings.py`, this module enforces rule 2.

Of a response with direct calls and no part of a program, we remember only a "note": the ids and names of those calls.
A "prefix hash" is a hash of the instructions, messages and tool outputs that come before an item or a response.
"""

from dataclasses import dataclass, field

from ..wire.json_values import Json
from ..wire.kinds import (
    answered_call_id,
    calling_program_id,
    is_item_reference,
    pending_call_id,
)
from .choosing import choose
from .endings import add_endings
from .history import History
from .identity import (
    looks_random,
)
from .memory import Memory
from .records import (
    Record,
    record_key,
    response_key,
)
from .runs import Matches, Run, Step


def match_history(history: History, memory: Memory) -> Matches:
    """Look up everything in a history that may belong to a program."""
    return _Matcher(history, memory).match()


class _Matcher:
    def __init__(self, history: History, memory: Memory) -> None:
        self._history = history
        self._memory = memory
        self._matches = Matches()
        self._steps: dict[str, Step] = {}
        """By the record's id."""

    def match(self) -> Matches:
        self._match_previous_response()
        self._match_items()
        self._add_trimmed_steps()
        self._match_referenced_outputs()
        self._matches.runs = self._group_into_runs()
        add_endings(self._history, self._memory, self._matches)
        return self._matches

    def _match_previous_response(self) -> None:
        if self._history.previous_response_id:
            record = choose(self._history, self._memory.find(response_key(self._history.previous_response_id)))
            self._matches.previous_response = record
            if record is not None and not record.is_note:
                self._step_for(record).on_server = True

    def _match_items(self) -> None:
        """Give each call, tool output, program item and reference to the step that it belongs to."""
        history = self._history
        # An output goes with its call. Only one whose call is absent is looked up by itself.
        to_look_up = [index for index in range(len(history.items)) if index not in history.call_of_output]
        sources = self._memory.find_sources(history, to_look_up)

        records: dict[int, Record] = {}
        batch = _Batch(self._matches.previous_response)
        for index in to_look_up:
            item = history.items[index]
            candidates = sources.get(index, [])
            if call_id := pending_call_id(item):
                candidates = self._records_with_call(item, call_id, candidates)
            prefix_hash: str | None = history.prefix_hashes[index]
            if batch.record is not None and batch.is_next_part(item) and not _is_identified(item, candidates):
                # A note stores no arguments, so it may be from another conversation. We keep the other candidates too.
                rivals = candidates if batch.record.is_note else []
                candidates = list(dict.fromkeys([batch.record, *rivals]))
                prefix_hash = None
            if not candidates:
                continue  # an item of the agent's own, or one that memory does not know

            record = self._choose_for_item(index, candidates, prefix_hash=prefix_hash)
            if record is None:
                self._matches.ambiguous.add(index)
                continue
            records[index] = record
            if record is not batch.record:
                batch = _Batch(record)
            batch.seen.add(pending_call_id(item) or answered_call_id(item))

        for output_index, call_index in history.call_of_output.items():
            if call_index in records:
                records[output_index] = records[call_index]
        for index in sorted(records):
            self._assign(index, records[index])
        for record in dict.fromkeys(records.values()):
            self._matches.calls |= record.calls
            history.add_originals(record.items_of_all_versions + record.direct_calls)

    def _records_with_call(self, call: Json, call_id: str, candidates: list[Record]) -> list[Record]:
        """Return the candidates that had this very call. Add a program's edited call to `edited_call_ids`."""
        matching = [record for record in candidates if record.made_call(call)]
        if not matching and any(calling_program_id(record.calls.get(call_id, {})) for record in candidates):
            self._matches.edited_call_ids.add(call_id)
        return matching

    def _choose_for_item(self, index: int, candidates: list[Record], *, prefix_hash: str | None) -> Record | None:
        """Return the one response that an item came from, or None if the evidence leaves two."""
        if len(candidates) == 1:
            return candidates[0]
        history = self._history
        programs = [record for record in candidates if not record.is_note]
        if programs and calling_program_id(history.items[index]):
            candidates = programs
        elif 0 < len(programs) < len(candidates):
            # Nearby text is not compared here. A note stores no text, so the program's record would always win.
            return choose(self._history, candidates, prefix_hash=prefix_hash)
        return choose(self._history, candidates, prefix_hash=prefix_hash, nearby=history.traits_around(index))

    def _assign(self, index: int, record: Record) -> None:
        self._matches.known.add(index)
        if record.is_note:
            return
        step = self._step_for(record)
        item = self._history.items[index]
        call_id = answered_call_id(item)
        if call_id is None:
            step.indexes.append(index)
        elif call_id not in step.output_indexes:
            step.output_indexes[call_id] = index
        elif item == self._history.items[step.output_indexes[call_id]]:
            step.repeated_outputs.append(index)
        # A second output that differs stays in the history, since we cannot know which is right.

    def _step_for(self, record: Record) -> Step:
        if record.id not in self._steps:
            self._steps[record.id] = Step(record, on_server=bool(self._history.conversation))
        return self._steps[record.id]

    def _add_trimmed_steps(self) -> None:
        """Add the earlier responses of each program, where the agent has trimmed them away."""
        for step in list(self._steps.values()):
            while not step.on_server and step.record.parent_id and step.record.parent_id not in self._steps:
                parent = choose(self._history, self._memory.find(record_key(step.record.parent_id)))
                if parent is None:
                    break
                step = self._step_for(parent)

    def _match_referenced_outputs(self) -> None:
        """Find the tool outputs that the agent once sent whole, and now sends as an `item_reference`."""
        history = self._history
        for step in self._steps.values():
            parent = self._steps.get(step.record.parent_id or "")
            if parent is None:
                continue
            for output in step.record.tool_outputs:
                for index in history.indexes_by_id.get(output.get("id", ""), []):
                    if is_item_reference(history.items[index]):
                        parent.output_indexes.setdefault(str(answered_call_id(output)), index)

    def _group_into_runs(self) -> list[Run]:
        parent_ids = {step.record.parent_id for step in self._steps.values()}
        last_steps = [step for step in self._steps.values() if step.record.id not in parent_ids]

        runs: list[Run] = []
        run_of_first_step: dict[Step, Run] = {}
        for last_step in last_steps:
            steps = [last_step]
            while (parent_id := steps[-1].record.parent_id) in self._steps:
                steps.append(self._steps[parent_id])
            run = Run(steps[::-1])
            sibling = run_of_first_step.setdefault(run.steps[0], run)
            if sibling is not run:
                run.has_sibling = sibling.has_sibling = True
            runs.append(run)
        return sorted(runs, key=lambda run: run.last_index)


def _is_identified(item: Json, candidates: list[Record]) -> bool:
    """Tell whether memory knows an item that has a random id of its own."""
    return bool(candidates) and looks_random(str(item.get("id")))


@dataclass
class _Batch:
    """The calls of the response that was matched last.

    Some agents put each output right after its call. That changes the prefix hash of the response's next call, so it
    cannot always be found by its key.
    """

    record: Record | None
    seen: set[str | None] = field(default_factory=set)
    """The ids of the calls that the history has shown so far."""

    def is_next_part(self, item: Json) -> bool:
        """Tell whether an item is one of the calls that were not seen yet, or the output of one."""
        call_id = pending_call_id(item) or answered_call_id(item)
        if self.record is None or call_id in self.seen or call_id not in self.record.calls:
            return False
        return answered_call_id(item) is not None or self.record.made_call(item)
