"""Finds out whether the agent has received a program's "ending": the response in which that program ended.

An agent that knows nothing of programs keeps only the text of that response, so we look the ending up by the tool
outputs that led to it. Those do not prove that the agent received the ending, since this request may be a retry after a
lost reply. So the history must also hold a trace of the ending, such as its id or its text.
"""

from collections.abc import Iterable

from ..contract.deferred_tools import loaded_tools
from ..wire.kinds import (
    calling_program_id,
    is_assistant_message,
    may_end_turn,
    pending_call_id,
)
from .choosing import choose, follows_our_outputs, traits_of_record
from .enable_ptc import RequestTools
from .history import History
from .identity import (
    digest_of_outputs,
    has_only_empty_messages,
    say_much_the_same,
    text_without_spacing,
    traits_of_all,
)
from .memory import Memory
from .records import (
    Record,
    key_of_endings,
    without_credentials,
)
from .runs import Matches, Run, Step


def add_endings(history: History, memory: Memory, matches: Matches) -> None:
    """Add to each run the ending that the agent has received, if there is one."""
    finder = _EndingFinder(history, memory, matches)
    for run in matches.runs:
        finder.add_ending(run)


def add_result_if_tools_are_gone(run: Run, history: History, memory: Memory, tools: RequestTools) -> None:
    """Add the `program_output` of a completed program, if the request seems to resume it but lacks its tools.

    Some agents drop the model's last message, and ask again with other tools or none. That cannot be a retry of the
    request that completed the program, and the endpoint would report the program as failed.
    """
    last_step = run.steps[-1]
    if not run.waiting_programs or run.history_has_moved_on or last_step.on_server or not last_step.output_indexes:
        return
    if not _lacks_tools_of(run, tools):
        return

    our_outputs = _digest_of_outputs_for(last_step, history)
    by_result: dict[str, Record] = {}
    for ending in memory.find(key_of_endings(last_step.record)):
        beginning = ending.up_to_program_output()
        is_completed = bool(beginning.items) and beginning.items[-1].get("status") == "completed"
        if is_completed and digest_of_outputs(ending.tool_outputs) == our_outputs:
            by_result[str(beginning.items[-1].get("result"))] = beginning
    if len(by_result) == 1:
        (beginning,) = by_result.values()
        run.add_ending(Step(beginning, insert_at=run.last_index + 1))


def _lacks_tools_of(run: Run, tools: RequestTools) -> bool:
    """Tell whether a request certainly lacks a tool that the run's waiting program has called."""
    if not tools.ptc_is_enabled:
        return True
    if loaded_tools(run.items):
        return False  # the tool may come back with the run's own items
    calls = [call for call in run.calls_sent if calling_program_id(call) in run.waiting_programs]
    names = {call.get("name") for call in calls if call.get("type") in ("function_call", "custom_tool_call")}
    return not all(tools.has_tool_named(name) for name in names)


class _EndingFinder:
    def __init__(self, history: History, memory: Memory, matches: Matches) -> None:
        self._history = history
        self._memory = memory
        self._matches = matches

    def add_ending(self, run: Run) -> None:
        """Add a run's ending to it, or else note what the history shows of how the run went on."""
        history, last_step = self._history, run.steps[-1]
        if not run.waiting_programs or not last_step.output_indexes:
            return
        last_output = max(last_step.output_indexes.values())
        if last_output == len(history.items) - 1:
            return

        all_endings = self._memory.find(key_of_endings(last_step.record))
        following = self._model_items_after(last_output, all_endings)
        user_wrote_next = last_output + 1 not in following and history.has_user_message_after(last_output)
        if user_wrote_next and self._add_ending_saved_before_calls(run, all_endings):
            return
        if following:
            self._add_ending_after_outputs(run, all_endings, following, is_directly_after=last_output + 1 in following)

    def _add_ending_after_outputs(
        self, run: Run, all_endings: list[Record], following: range, *, is_directly_after: bool
    ) -> None:
        """Look for a program's ending in `following`: the first of the model's items after its last tool outputs."""
        history, last_step = self._history, run.steps[-1]
        our_outputs = _digest_of_outputs_for(last_step, history)
        candidates = [ending for ending in all_endings if digest_of_outputs(ending.tool_outputs) == our_outputs]
        kept_items = [history.items[index] for index in following]
        kept = traits_of_all(kept_items)
        # An ending is on this branch if it followed the same tool outputs. It also is if the history has its id or its
        # text, because the agent may have edited the outputs since.
        endings_of_branch = candidates + [ending for ending in all_endings if traits_of_record(ending) & kept]
        run.agent_received_an_ending = any(
            traits_of_record(ending) & kept or say_much_the_same(kept_items, ending.items) for ending in all_endings
        )

        prefix_hash = history.prefix_hashes[following.start]
        if not is_directly_after:
            # The agent wrote something after the outputs, and another branch may have written something else. Only
            # the same prefix hash, or a random id that the agent has kept, shows that an ending is on this branch.
            candidates = [
                ending
                for ending in candidates
                if ending.prefix_hash == prefix_hash or traits_of_record(ending) & kept & history.unique_traits
            ]

        received = [ending for ending in candidates if traits_of_record(ending) & kept]
        empty_endings = self._received_empty_endings(all_endings, following)
        received = received or [ending for ending in candidates if ending in empty_endings]
        ending = choose(history, received, prefix_hash=prefix_hash, nearby=kept)
        if ending is not None:
            run.add_ending(Step(ending, indexes=[following.start]))
        elif empty_endings:  # the agent got an empty ending, and later edited the tool outputs
            run.history_has_moved_on = run.agent_received_an_ending = True
        elif self._has_gone_on_after(run, endings_of_branch, following):
            run.history_has_moved_on = True
        elif received:
            self._matches.ambiguous.add(following.start)
        elif self._shows_later_response(last_step, following) and (ending := choose(history, candidates)):
            # The agent removed every item that it saw of the ending, such as a direct call together with its output.
            # So we restore only the part that it never saw.
            run.add_ending(Step(ending.up_to_program_output(), indexes=[following.start]))

    def _model_items_after(self, index: int, endings: list[Record]) -> range:
        """Return the indexes of the next consecutive items that the model wrote. Skip calls that the agent made up."""
        history = self._history
        traits_of_endings = {trait for ending in endings for trait in traits_of_record(ending)}
        while row := history.model_items_after(index):
            items = [history.items[each] for each in row]
            is_known = not self._matches.known.isdisjoint(row) or bool(traits_of_all(items) & traits_of_endings)
            if is_known or not all(pending_call_id(item) for item in items):
                break
            index = row[-1]
        return row

    def _add_ending_saved_before_calls(self, run: Run, endings: list[Record]) -> bool:
        """Look for a final message in front of a program's calls. If there is one, update the run and return True.

        An agent that saves a whole turn as one message, with its text and its calls, sends them back in that order.
        """
        history = self._history
        # Skip an ending if this history only extends the request that produced it. The messages in front of the calls
        # were then already in that request, so none of them is the ending's final message.
        endings = [ending for ending in endings if ending.prefix_hash not in history.prefix_hashes]
        indexes = history.assistant_messages_of_turn(up_to=history.model_items_around(run.first_index).stop)
        saved_text = text_without_spacing(history.items[index] for index in indexes)
        earlier_text = _text_of_records(step.record for step in run.steps)

        received = []
        for ending in endings:
            final_text = _text_of_records([ending])
            if final_text in saved_text and final_text not in earlier_text:
                received.append(ending)
        if not received:
            # Text that the model did not write stands before the calls. It may be a final message that was rewritten.
            nearby = [history.items[index] for index in history.model_items_around(run.first_index) if index in indexes]
            is_new_text = bool(text_without_spacing(nearby)) and not say_much_the_same(nearby, run.items)
            run.history_has_moved_on = bool(endings) and is_new_text
            return run.history_has_moved_on

        run.history_has_moved_on = run.agent_received_an_ending = True
        ending_to_restore = choose(history, [ending for ending in received if follows_our_outputs(history, ending)])
        if ending_to_restore is not None and saved_text == _text_of_records([ending_to_restore]):
            run.add_ending(Step(ending_to_restore, indexes=indexes))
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

    def _has_gone_on_after(self, run: Run, endings: list[Record], following: range) -> bool:
        """Tell whether a final message follows the program's last tool outputs, and the conversation has gone on.

        A message that resembles the model's final message counts even as the last item: after a handoff, the next agent
        may send the history with nothing added. Any other assistant message counts only if another item follows it.
        """
        history = self._history
        if not self._earlier_endings(endings, following):
            return False
        is_final = [may_end_turn(history.resolve(history.items[index])) for index in following]
        if run.agent_received_an_ending:
            return any(is_final)
        return is_final[-1] and following.stop < len(history.items)


def _text_of_records(records: Iterable[Record]) -> str:
    return text_without_spacing(item for record in records for item in record.items if is_assistant_message(item))


def _digest_of_outputs_for(step: Step, history: History) -> str:
    outputs = [history.items[index] for index in step.output_indexes.values()]
    return digest_of_outputs(without_credentials(outputs))
