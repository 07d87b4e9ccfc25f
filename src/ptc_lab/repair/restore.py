"""Rebuilds a history so that it holds each response of the given runs, whole and in order.

Each tool output for those responses gets its `caller`, and goes after its call. Exact duplicates are removed. A result
that a waiting program has read goes as it was first sent. Everything else stays as it is, and where it is.
"""

from collections import Counter, defaultdict

from ..wire.json_values import Json
from ..wire.kinds import CALL_OUTPUT_TYPES, answered_call_id, calling_program_id, is_item_reference
from .copies import AgentCopy
from .history import History, pair_outputs_with_calls
from .records import started_program_ids, waiting_program_ids
from .runs import Run, Step


def restore(history: History, runs: list[Run], changes: Counter[str]) -> list[Json]:
    """Return the history with all that it lacks of these runs: items, their fields and their order.

    `changes` counts what was put back, by the item's type or the field's name.
    """
    builder = _HistoryBuilder(history, changes)
    claimed: set[int] = set()
    copies_by_run = [[AgentCopy(history, step, claimed) for step in run.steps] for run in runs]
    for copies in copies_by_run:
        for copy in copies:
            copy.claim_items_by_id()
    for copies in copies_by_run:
        for copy in copies:
            copy.claim_nearby_items()
        builder.place_run(copies)
    items = builder.build()
    return _copy_callers_to_outputs(items, changes) if builder.has_unplaced_outputs() else items


class _HistoryBuilder:
    """Takes the agent's copies out of the history, and puts each whole response where its copy began."""

    def __init__(self, history: History, changes: Counter[str]) -> None:
        self._history = history
        self._changes = changes
        self._removed: set[int] = set()
        self._inserted: defaultdict[int, list[Json]] = defaultdict(list)
        """The items that go before each index of the history."""

    def place_run(self, copies: list[AgentCopy]) -> None:
        starts = self._start_indexes(copies)
        waiting = waiting_program_ids(copies[-1].step.record.items)
        for number, copy in enumerate(copies):
            is_last = number == len(copies) - 1
            next_step = None if is_last else copies[number + 1].step
            span = range(starts[number], starts[number + 1])
            self._place_response(copy, span, next_step, waiting=waiting)

    def _start_indexes(self, copies: list[AgentCopy]) -> list[int]:
        """Return the index at which each response goes, and then the history's length.

        A response goes where its first item is, but never after the next response.
        """
        starts = [len(self._history.items)]
        for copy in reversed(copies):
            item_indexes = copy.indexes or copy.step.indexes
            if copy.step.insert_at is not None:
                item_indexes = [copy.step.insert_at]
            starts.append(min([starts[-1], *item_indexes, *copy.step.output_indexes.values()]))
        return starts[::-1]

    def _place_response(self, copy: AgentCopy, span: range, next_step: Step | None, *, waiting: set[str]) -> None:
        """Put a response at the start of `span`, and see to it that its tool outputs are inside that span."""
        step = copy.step
        calls = step.record.calls
        first_sent = {str(answered_call_id(item)): item for item in next_step.record.tool_outputs} if next_step else {}

        if not step.on_server:
            trimmed_outputs = {call_id: item for call_id, item in first_sent.items() if not copy.answers_call(call_id)}
            answered = step.output_indexes.keys() | trimmed_outputs.keys()
            self._inserted[span.start] += copy.restored_items(answered, self._changes)
            for call_id, output in trimmed_outputs.items():
                self._changes[output["type"]] += 1
                self._inserted[span.start].append(_with_caller(output, calls.get(call_id), self._changes))

        for call_id, index in step.output_indexes.items():
            output = self._history.items[index]
            if call_id in first_sent and calling_program_id(calls.get(call_id, {})) in waiting:
                output = self._as_first_sent(output, first_sent[call_id])
            output = _with_caller(output, calls.get(call_id), self._changes)
            place = index if index in span else span.start
            self._inserted[place].append(output)

        self._removed.update(copy.indexes, step.output_indexes.values(), step.repeated_outputs)

    def _as_first_sent(self, output: Json, first_sent: Json) -> Json:
        """Undo an edit of a result that a waiting program has read already.

        Agents shorten old results to save tokens. The endpoint seems to run a program again from its start at each
        pause, so the program would go on with other values.
        """
        if is_item_reference(output) or "output" not in first_sent or output.get("output") == first_sent["output"]:
            return output
        self._changes["output"] += 1
        return output | {"output": first_sent["output"]}

    def has_unplaced_outputs(self) -> bool:
        """Tell whether the history has a tool output that belongs to none of the placed runs."""
        items = self._history.items
        return any(answered_call_id(item) for index, item in enumerate(items) if index not in self._removed)

    def build(self) -> list[Json]:
        items: list[Json] = []
        for index, item in enumerate(self._history.items):
            items += self._inserted.get(index, [])
            if index not in self._removed:
                items.append(item)
        return items + self._inserted.get(len(self._history.items), [])


def _copy_callers_to_outputs(items: list[Json], changes: Counter[str]) -> list[Json]:
    """Give each output the `caller` of its call, where the history holds that program. This needs no memory."""
    programs = started_program_ids(items)
    for output_index, call_index in pair_outputs_with_calls(items).items():
        if calling_program_id(items[call_index]) in programs:
            items[output_index] = _with_caller(items[output_index], items[call_index], changes)
    return items


def _with_caller(output: Json, call: Json | None, changes: Counter[str]) -> Json:
    """Return a tool output with its call's `caller`, by which the endpoint finds the program to resume."""
    if call is None or not calling_program_id(call) or output.get("type") not in CALL_OUTPUT_TYPES:
        return output
    if output.get("caller") == call["caller"]:
        return output
    changes["caller"] += 1
    return output | {"caller": call["caller"]}
