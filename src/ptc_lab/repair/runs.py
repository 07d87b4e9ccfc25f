"""What matching finds: the remembered responses that a history shows, chained into runs."""

from dataclasses import dataclass, field

from ..wire.json_values import Json
from .records import (
    Record,
    started_program_ids,
    waiting_program_ids,
)


@dataclass(eq=False)
class Step:
    """One remembered response, and where the history shows it."""

    record: Record
    indexes: list[int] = field(default_factory=list)
    """The items that show that the agent received this response. There are none if it trimmed them all."""
    output_indexes: dict[str, int] = field(default_factory=dict)
    """The index of the tool output for each of its calls, by the call's id."""
    repeated_outputs: list[int] = field(default_factory=list)
    """The indexes of exact copies of those outputs."""
    on_server: bool = False
    """Whether the endpoint holds this response already, so that the request must not repeat it."""
    insert_at: int | None = None
    """For a response of which the history has no trace, the index at which it goes."""


class Run:
    """A chain of responses, from the one that starts a program to the last one that the history shows."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        self.has_sibling = False
        """Whether the history also holds another branch of the same run, so that neither can be restored."""
        self.agent_received_an_ending = False
        """Whether the history has an id or similar text from the program's last response."""
        self.history_has_moved_on = False
        """Whether the history has a final message for this run, so that its program can no longer be resumed. The agent
        may have written that message itself."""
        self._summarize_steps()

    def add_ending(self, ending: Step) -> None:
        self.steps.append(ending)
        self._summarize_steps()

    def _summarize_steps(self) -> None:
        indexes: list[int] = []
        items: list[Json] = []
        for step in self.steps:
            indexes += step.indexes
            indexes += step.output_indexes.values()
            items += step.record.items
        self.first_index = min(indexes, default=0)
        self.last_index = max(indexes, default=0)
        self.items = items
        """The items of all the run's responses."""
        self.started_programs = started_program_ids(items)
        self.waiting_programs = waiting_program_ids(self.steps[-1].record.items)

    @property
    def calls_sent(self) -> list[Json]:
        """The calls of the run's responses, up to the last one that the history shows."""
        return [call for step in self.steps for call in step.record.calls.values()]


@dataclass
class Matches:
    """The remembered responses that match a request's history. An item is given by its index in that history."""

    runs: list[Run] = field(default_factory=list)
    """In the order of the history."""
    known: set[int] = field(default_factory=set)
    """The items whose response is known, be it a program's or one with direct calls."""
    ambiguous: set[int] = field(default_factory=set)
    """The items that fit two different responses."""
    edited_call_ids: set[str] = field(default_factory=set)
    """The calls that have the id of a program's call, but another name or other arguments."""
    calls: dict[str | None, Json] = field(default_factory=dict)
    """The calls of all those responses, by id. Of a direct call, only the tool's name is known."""
    previous_response: Record | None = None
    """The record that the request's `previous_response_id` names."""
