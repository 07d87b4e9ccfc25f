"""Finds the remembered responses that a history continues. This module enforces rule 2.

A response that has no part of a program is remembered only as a "note": the ids and tool names of its direct calls.
An "ending" is the response in which a program ended. A "prefix hash" is a hash of the instructions, messages and tool
outputs that come before an item or a response.
"""

from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field

from ..wire.json_values import Json
from ..wire.kinds import (
    answered_call_id,
    calling_program_id,
    is_assistant_message,
    is_item_reference,
    may_end_turn,
    pending_call_id,
)
from .history import History
from .identity import (
    Trait,
    digest_of_output,
    digest_of_outputs,
    has_only_empty_messages,
    looks_random,
    say_much_the_same,
    text_without_spacing,
    traits_of_all,
)
from .memory import Memory
from .records import (
    Record,
    key_of_endings,
    record_key,
    response_key,
    started_program_ids,
    waiting_program_ids,
    without_credentials,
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

    @property
    def all_indexes(self) -> list[int]:
        return [*self.indexes, *self.output_indexes.values()]


@dataclass(eq=False)
class Run:
    """A chain of responses, from the one that starts a program to the last one that the history shows."""

    steps: list[Step]
    has_sibling: bool = False
    """Whether the history also holds another branch of the same run, so that neither can be restored."""
    agent_received_an_ending: bool = False
    """Whether the history has an id or similar text from the program's last response."""
    history_has_moved_on: bool = False
    """Whether a final message follows the run's last tool outputs, and the conversation then continued. The agent may
    have written that message itself."""

    @property
    def started_programs(self) -> set[str]:
        return started_program_ids(item for step in self.steps for item in step.record.items)

    @property
    def waiting_programs(self) -> set[str]:
        return waiting_program_ids(self.steps[-1].record.items)

    @property
    def calls_sent(self) -> list[Json]:
        """The calls of the run's responses, up to the last one that the history shows."""
        return [call for step in self.steps for call in step.record.calls.values()]

    @property
    def first_index(self) -> int:
        return min(self._indexes(), default=0)

    @property
    def last_index(self) -> int:
        return max(self._indexes(), default=0)

    def _indexes(self) -> list[int]:
        return [index for step in self.steps for index in step.all_indexes]


@dataclass
class Matches:
    """What memory knows of a history. Each item that is named here is named by its index."""

    runs: list[Run] = field(default_factory=list)
    """In the order of the history."""
    known: set[int] = field(default_factory=set)
    """The calls and tool outputs whose response is known, be it a program's or one with direct calls."""
    ambiguous: set[int] = field(default_factory=set)
    """The items that fit two different responses."""
    calls: dict[str | None, Json] = field(default_factory=dict)
    """The calls of all those responses, by id. Of a direct call, only the tool's name is known."""
    previous_response: Record | None = None
    """The record that the request's `previous_response_id` names."""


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
        for run in self._matches.runs:
            self._add_ending(run)
        return self._matches

    def _match_previous_response(self) -> None:
        if self._history.previous_response_id:
            record = self._choose(self._memory.find(response_key(self._history.previous_response_id)))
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
            if pending_call_id(item):
                candidates = [record for record in candidates if record.made_call(item)]
            prefix_hash: str | None = history.prefix_hashes[index]
            is_identified = bool(candidates) and looks_random(str(item.get("id")))
            if batch.record is not None and batch.is_next_part(item) and not is_identified:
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
            return self._choose(candidates, prefix_hash=prefix_hash)
        return self._choose(candidates, prefix_hash=prefix_hash, nearby=history.traits_around(index))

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
                parent = self._choose(self._memory.find(record_key(step.record.parent_id)))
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

    def _add_ending(self, run: Run) -> None:
        """Add the response in which the program ended, if the history shows that the agent received it.

        An agent that knows nothing of programs keeps only the text of that response, so we find it by the tool
        outputs before it. They do not prove that the agent received it: this request may be a retry after a lost reply.
        """
        history, last_step = self._history, run.steps[-1]
        if not run.waiting_programs or not last_step.output_indexes:
            return
        last_output = max(last_step.output_indexes.values())
        if last_output == len(history.items) - 1:
            return

        all_endings = self._memory.find(key_of_endings(last_step.record))
        following = self._model_items_after(last_output, all_endings)
        our_outputs = self._digest_of_outputs_for(last_step)
        candidates = [ending for ending in all_endings if digest_of_outputs(ending.tool_outputs) == our_outputs]
        user_wrote_next = last_output + 1 not in following and history.has_user_message_after(last_output)
        if user_wrote_next and self._add_ending_saved_before_calls(run, all_endings):
            return
        if not following:
            return

        kept_items = [history.items[index] for index in following]
        kept = traits_of_all(kept_items)
        # An ending is on this branch if it followed the same tool outputs. It also is if the history has its id or its
        # text, because the agent may have edited the outputs since.
        endings_of_branch = candidates + [ending for ending in all_endings if _traits_of_record(ending) & kept]
        run.agent_received_an_ending = any(
            _traits_of_record(ending) & kept or say_much_the_same(kept_items, ending.items) for ending in all_endings
        )

        prefix_hash = history.prefix_hashes[following.start]
        if following.start > last_output + 1:
            # The agent wrote something after the outputs, and another branch may have written something else. Only
            # the same prefix hash, or a random id that the agent has kept, shows that an ending is on this branch.
            candidates = [
                ending
                for ending in candidates
                if ending.prefix_hash == prefix_hash or _traits_of_record(ending) & kept & history.unique_traits
            ]

        received = [ending for ending in candidates if _traits_of_record(ending) & kept]
        empty_endings = self._received_empty_endings(all_endings, following)
        received = received or [ending for ending in candidates if ending in empty_endings]
        ending = self._choose(received, prefix_hash=prefix_hash, nearby=kept)
        if ending is not None:
            run.steps.append(Step(ending, indexes=[following.start]))
        elif empty_endings:  # the agent has edited the outputs since
            run.history_has_moved_on = run.agent_received_an_ending = True
        elif self._has_gone_on_after(run, endings_of_branch, following):
            run.history_has_moved_on = True
        elif received:
            self._matches.ambiguous.add(following.start)
        elif self._shows_later_response(last_step, following) and (ending := self._choose(candidates)):
            # The agent removed every item that it saw of the ending, such as a direct call together with its output.
            # So we restore only the part that it never saw.
            run.steps.append(Step(ending.up_to_program_output(), indexes=[following.start]))

    def _model_items_after(self, index: int, endings: list[Record]) -> range:
        """Return the first row of the model's items after an index. Skip calls that the agent made up."""
        history = self._history
        traits_of_endings = {trait for ending in endings for trait in _traits_of_record(ending)}
        while row := history.model_items_after(index):
            items = [history.items[each] for each in row]
            is_known = not self._matches.known.isdisjoint(row) or bool(traits_of_all(items) & traits_of_endings)
            if is_known or not all(pending_call_id(item) for item in items):
                break
            index = row[-1]
        return row

    def _add_ending_saved_before_calls(self, run: Run, endings: list[Record]) -> bool:
        """Look for a program's final message in front of its calls. Return whether it is there.

        An agent that saves a whole turn as one message, with its text and its calls, sends them back in that order.
        """
        history = self._history
        # Skip an ending if its request already held this text. The text then cannot be a copy of its final message.
        endings = [ending for ending in endings if ending.prefix_hash not in history.prefix_hashes]
        indexes = history.assistant_messages_of_turn(up_to=history.model_items_around(run.first_index).stop)
        saved_text = text_without_spacing(history.items[index] for index in indexes)
        earlier_items = [item for step in run.steps for item in step.record.items]
        earlier_text = _text_of_records(step.record for step in run.steps)

        received = []
        for ending in endings:
            final_text = _text_of_records([ending])
            if final_text in saved_text and final_text not in earlier_text:
                received.append(ending)
        if not received:
            # Text that the model did not write stands before the calls. It may be a final message that was rewritten.
            nearby = [history.items[index] for index in history.model_items_around(run.first_index) if index in indexes]
            is_new_text = bool(text_without_spacing(nearby)) and not say_much_the_same(nearby, earlier_items)
            run.history_has_moved_on = bool(endings) and is_new_text
            return run.history_has_moved_on

        run.history_has_moved_on = run.agent_received_an_ending = True
        ending_to_restore = self._choose([ending for ending in received if self._follows_our_outputs(ending)])
        if ending_to_restore is not None and saved_text == _text_of_records([ending_to_restore]):
            run.steps.append(Step(ending_to_restore, indexes=indexes))
        return True

    def _received_empty_endings(self, endings: list[Record], following: range) -> list[Record]:
        """Return the endings with an empty final message, if the history has such a message and goes on after it.

        An agent that drops ids keeps nothing else of such a response.
        """
        history = self._history
        if following.stop == len(history.items) or not has_only_empty_messages(history.items[i] for i in following):
            return []
        return [ending for ending in self._earlier_endings(endings, following) if has_only_empty_messages(ending.items)]

    def _earlier_endings(self, endings: list[Record], following: range) -> list[Record]:
        """Return the endings that the agent could have received before it wrote the items after `following`.

        On a retry, memory also holds the ending from the first attempt. We leave that out, or the two attempts would be
        repaired differently.
        """
        later_hashes = self._history.prefix_hashes[following.stop + 1 :]
        return [ending for ending in endings if ending.prefix_hash not in later_hashes]

    def _shows_later_response(self, step: Step, following: range) -> bool:
        """Tell whether a call of another response follows a step.

        The model makes no calls while a program waits, so such a call proves that the program has ended.
        """
        return any(index in self._matches.known and index not in step.indexes for index in following)

    def _digest_of_outputs_for(self, step: Step) -> str:
        outputs = [self._history.items[index] for index in step.output_indexes.values()]
        return digest_of_outputs(without_credentials(outputs))

    def _has_gone_on_after(self, run: Run, endings: list[Record], following: range) -> bool:
        """Tell whether a final message follows the program's last tool outputs, and the conversation has gone on.

        If the message resembles the model's, nothing has to follow it, because a second agent can take over without
        adding an item. Any other message counts only if a later item follows it.
        """
        history = self._history
        if not self._earlier_endings(endings, following):
            return False
        is_final = [may_end_turn(history.resolve(history.items[index])) for index in following]
        if run.agent_received_an_ending:
            return any(is_final)
        return is_final[-1] and following.stop < len(history.items)

    def _choose(
        self, candidates: list[Record], *, prefix_hash: str | None = None, nearby: Set[Trait] = frozenset()
    ) -> Record | None:
        """Return the one response that fits the history, or None if there is none or the evidence leaves two.

        Retries and forks can give several responses the same key. We first prefer one that followed the history's
        tool outputs, and then one whose prefix hash matches. Last, we count the traits (ids and texts) that each shares
        with the history.
        A unique trait counts anywhere in the history. Any other counts only if it is among those `nearby`.
        """
        if len(candidates) < 2:
            return candidates[0] if candidates else None
        candidates = _best(candidates, self._follows_our_outputs)
        candidates = _best(candidates, lambda record: record.prefix_hash == prefix_hash)
        candidates = _best(candidates, lambda record: len(_traits_of_record(record) & self._history.unique_traits))
        candidates = _best(candidates, lambda record: len(_traits_of_record(record) & nearby))
        are_all_the_same = len({record.id for record in candidates}) == 1
        return candidates[0] if are_all_the_same else None

    def _follows_our_outputs(self, record: Record) -> bool:
        """Tell whether the history holds the very tool outputs that led to a response."""
        return all(digest_of_output(output) in self._history.output_digests for output in record.tool_outputs)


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


def _traits_of_record(record: Record) -> set[Trait]:
    return traits_of_all(record.items_of_all_versions + record.direct_calls)


def _text_of_records(records: Iterable[Record]) -> str:
    return text_without_spacing(item for record in records for item in record.items if is_assistant_message(item))


def _best(candidates: list[Record], score: Callable[[Record], int]) -> list[Record]:
    """Return the candidates with the highest score."""
    highest = max(score(record) for record in candidates)
    return [record for record in candidates if score(record) == highest]
