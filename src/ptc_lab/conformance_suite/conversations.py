"""Tell an agent's conversations apart, and a new task from one that started over.

The stand-in's ids are unique, so a request that quotes one belongs to that conversation. A request that quotes none is
compared with the tasks before it.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

from ..transcript import Exchange
from ..wire.json_values import Json, dumps, same_json
from ..wire.kinds import (
    CALL_TYPES,
    final_messages,
    is_assistant_message,
    is_item_reference,
    may_end_turn,
    owning_program_id,
    text_of,
)
from ..wire.sdk_objects import without
from .traffic import input_of, output_of

_ID = re.compile(r"[a-z]+_[0-9a-z]{20,}")
_DATE_OR_TIME = re.compile(
    r"""
      \d{1,4} ([./-]) \d\d? \1 \d{1,4}     # 2026-01-02 or 2/1/26
    | \d\d? : \d\d [\d:.+-]*               # 3:04 or 03:04:05.678+01:00
    | \b \d\d? \s? [AaPp][Mm] \b           # 3 pm
    | \b \d{8} [T_]? \d{6} \b              # 20260102T030405
    | \b 1 \d{9} (\d{3})* (\.\d+)? \b      # Unix time, in seconds or a smaller unit
    """,
    re.VERBOSE,
)
_TIMESTAMP = re.compile(r"\d\d:\d\d:\d\d[\d.]*")
_USER_FIELDS = ("user", "safety_identifier")
_PROMPT_FIELDS = ("instructions", "prompt")


@dataclass(eq=False)
class AgentConversation:
    """The tasks of one user, each of which continues the history of an earlier one."""

    exchange_indexes: list[int] = field(default_factory=list)
    task_count: int = 0


@dataclass(eq=False)
class Task:
    """One user turn, from the request that got a program to the final message."""

    request: Json
    program_id: str
    conversation: AgentConversation
    is_first_turn: bool
    arrived_at: int
    """When its request arrived. Times are ticks of the stand-in's counter, which only give an order."""
    released_at: int | None = None
    """When the agent was given the program, if it was."""
    continued_at: int = 0
    """When a request last moved it on."""
    is_finished: bool = False
    answer: str = ""
    """The text of its final message."""
    ids: set[str] = field(default_factory=set)
    calls: list[Json] = field(default_factory=list)


class Conversations:
    """Sorts exchanges into tasks and conversations. It holds no lock and never waits."""

    def __init__(self) -> None:
        self.tasks: list[Task] = []

    def all(self) -> list[AgentConversation]:
        """Return each conversation once, in the order in which they began."""
        return list(dict.fromkeys(task.conversation for task in self.tasks))

    def add_continuation(self, exchange: Exchange, *, index: int, now: int) -> None:
        """Record an exchange that starts no program."""
        output = output_of(exchange)
        quoted = self._quoted_by(exchange["request"] or {})
        if not quoted:
            return
        program_ids = {owning_program_id(item) for item in output}
        task = quoted[-1]
        for candidate in quoted:
            if candidate.program_id in program_ids:
                task = candidate
        task.conversation.exchange_indexes.append(index)
        if output and not task.is_finished:
            task.continued_at = now
            task.is_finished = bool(final_messages(output))
            task.answer = "".join(text_of(message.get("content")) for message in final_messages(output))
        _remember(task, exchange)

    def interrupted_by(self, request: Json) -> Task | None:
        """Return the task that this request would restart if it got a new program, or None if there is none."""
        for task in self._quoted_by(request):
            if not task.is_finished:
                return task
        for item in items_of_current_turn(request):
            if item.get("type") not in CALL_TYPES:
                continue
            for task in reversed(self.tasks):
                if item.get("call_id") in task.ids:
                    return task  # even a finished one: this request goes back to before its final message
                # Some clients replay a call under an id of their own.
                if not task.is_finished and any(_has_same_name_and_arguments(item, call) for call in task.calls):
                    return task
        return None

    def begin(self, exchange: Exchange, program_id: str, *, index: int, arrived_at: int) -> Task:
        """Record an exchange that starts a program, and return its task."""
        request = exchange["request"] or {}
        quoted = self._quoted_by(request)
        conversation = quoted[-1].conversation if quoted else AgentConversation()
        conversation.exchange_indexes.append(index)
        conversation.task_count += 1
        task = Task(
            request=request,
            program_id=program_id,
            conversation=conversation,
            is_first_turn=not quoted,
            arrived_at=arrived_at,
        )
        _remember(task, exchange)
        self.tasks.append(task)
        return task

    def possible_originals(self, task: Task) -> list[Task]:
        """Return the earlier tasks of which this one may be a second attempt."""
        originals = []
        for earlier in self.tasks:
            if earlier.released_at is None or earlier.released_at > task.arrived_at:
                continue  # the two were asked at once, so neither is a reaction to the other
            if earlier.continued_at > task.arrived_at:
                continue  # the agent went on with the earlier one, so it had not given that up
            if _are_different_users(earlier, task):
                continue
            if earlier.is_finished:
                if _conversation_in(earlier.request) == _conversation_in(task.request):
                    originals.append(earlier)
            elif _repeats_question(task.request, earlier.request):
                originals.append(earlier)
        return originals

    def asks_nothing_new(self, task: Task) -> bool:
        """Tell whether a task's request only sends a finished task back, with nothing after its final message."""
        items = input_of(task.request)
        quoted = self._quoted_by(task.request)
        for earlier in self.tasks:
            if earlier is task or not earlier.is_finished or _are_different_users(earlier, task):
                continue
            if has_new_prompt(task.request, earlier.request):
                continue  # another agent takes over the history
            if _asks_then_adds_own_message(task.request, earlier):
                continue
            if earlier in quoted:
                if not items or may_end_turn(items[-1]) or str(items[-1].get("id")) in earlier.ids:
                    return True
            elif items and may_end_turn(items[-1]) and _questions_in(task.request) == _questions_in(earlier.request):
                return True  # an agent that keeps only the messages' text quotes no id
        return False

    def _quoted_by(self, request: Json) -> list[Task]:
        """Return the tasks of which a request quotes an id."""
        text = dumps([request.get("input"), request.get("previous_response_id")])
        ids = set(_ID.findall(text))
        return [task for task in self.tasks if task.ids & ids]


def _remember(task: Task, exchange: Exchange) -> None:
    """Add the ids and the calls of a response to its task, so that later requests can be matched with it."""
    response = exchange["response"] or {}
    for part in [response, *output_of(exchange)]:
        for key in ("id", "call_id"):
            if part.get(key):
                task.ids.add(part[key])
        if part.get("type") in CALL_TYPES:
            task.calls.append(part)


def without_times(text: str) -> str:
    """Remove any date or time from a text, since it changes between two attempts at one request."""
    return _DATE_OR_TIME.sub("", text)


def has_whole_words(text: str, words: str) -> bool:
    """Tell whether a text holds these words. For example, "order 10" does not hold "order 1"."""
    return re.search(rf"(?<!\w){re.escape(words)}(?!\w)", text, re.ASCII) is not None


def _prompt_in(request: Json) -> set[str]:
    """Return a request's instructions and system messages, without the date or time that many agents put in them."""
    texts = [f"{name}: {dumps(request.get(name))}" for name in _PROMPT_FIELDS]
    texts += [text_of(item.get("content")) for item in input_of(request) if item.get("role") in ("system", "developer")]
    return {without_times(text) for text in texts}


def has_new_prompt(request: Json, earlier: Json) -> bool:
    """Tell whether a request has other instructions than an earlier one, or a system message that the earlier lacks.

    A missing system message does not count: with `previous_response_id`, the endpoint still has it.
    """
    return not _prompt_in(request).issubset(_prompt_in(earlier))


def _questions_in(request: Json) -> list[str]:
    return [text_of(item.get("content")) for item in input_of(request) if item.get("role") == "user"]


def _asks_then_adds_own_message(request: Json, earlier: Task) -> bool:
    """Tell whether a request has a new question, and ends with an assistant message that the model did not write.

    Some agents add retrieved context in that way.
    """
    if not Counter(_questions_in(request)) - Counter(_questions_in(earlier.request)):
        return False
    last_item = input_of(request)[-1]
    return is_assistant_message(last_item) and earlier.answer not in text_of(last_item.get("content"))


def _conversation_in(request: Json) -> list[object]:
    """Return what a request says to the model, without what may change between attempts, such as `metadata`."""
    items: list[object] = []
    for item in input_of(request):
        if is_item_reference(item):
            items.append(item)
        elif item.get("role") in ("system", "developer"):
            items.append(without_times(text_of(item.get("content"))))
        else:
            # Some clients give each message a new id, or add the time to it. Other numbers may be the question itself.
            items.append(_TIMESTAMP.sub("", dumps(without(item, "id"))))
    return [_prompt_in(request), request.get("previous_response_id"), items]


def items_of_current_turn(request: Json) -> list[Json]:
    """Return the items after the last final message."""
    turn: list[Json] = []
    for item in input_of(request):
        if may_end_turn(item):
            turn = []
        else:
            turn.append(item)
    return turn


def _has_same_name_and_arguments(one: Json, other: Json) -> bool:
    if one.get("name") != other.get("name") or one.get("input") != other.get("input"):
        return False
    return same_json(str(one.get("arguments")), str(other.get("arguments")))


def _are_different_users(one: Task, other: Task) -> bool:
    for name in _USER_FIELDS:
        user, other_user = one.request.get(name), other.request.get(name)
        if user and other_user and user != other_user:
            return True
    if one.is_first_turn or other.is_first_turn:
        return False  # a first turn may be a later one whose history was lost
    return one.conversation is not other.conversation


def _repeats_question(request: Json, earlier: Json) -> bool:
    """Tell whether a request says all that the user said in an earlier one's turn, perhaps with more."""
    request_text = "\n".join(text_of(item.get("content")) for item in input_of(request))
    for item in items_of_current_turn(earlier):
        if item.get("role") != "user":
            continue
        question = text_of(item.get("content")).strip()
        if question and not has_whole_words(request_text, question):
            return False
    return True
