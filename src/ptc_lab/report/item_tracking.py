"""Follow each item of some responses into the next request. The contract's rules decide what counts as a loss."""

from typing import NamedTuple

from ..contract import Ledger, Replay, SentResponse, Violation, find_violations
from ..contract.losses import UnansweredCall
from ..wire.json_values import Json
from ..wire.kinds import answered_call_id, is_assistant_message, pending_call_id, pending_items, text_of
from .sides import Side, TrackedItem, is_dropped_item


class AnsweredResponse(NamedTuple):
    """The items of a response, and the tool outputs that a correct client sends for its calls."""

    output: list[Json]
    tool_outputs: list[Json]


def build_side(name: str, responses: list[AnsweredResponse], request: list[Json]) -> Side:
    """Return what a request keeps and loses of the responses before it. `request` is the list of its input items."""
    replay = _match_with_responses(request, responses)
    violations = _violations_by_client(replay, responses)

    tracker = _ItemTracker(responses)
    extra_items = tracker.find_in_request(request, replay)
    tracker.assign(violations)

    *earlier_responses, last_response = responses
    return Side(
        name=name,
        request=request,
        violations=violations,
        response_items=tracker.look_up(last_response.output),
        tool_outputs=tracker.look_up(last_response.tool_outputs),
        earlier_items=tracker.look_up(_correct_request(earlier_responses)),
        extra_items=extra_items,
    )


class _ItemTracker:
    """Holds a `TrackedItem` for each item of a correct request, and fills it in from the real request."""

    def __init__(self, responses: list[AnsweredResponse]) -> None:
        # By Python's id(), because two items may be equal, and an item need not have an `id` field.
        self._by_identity = {id(item): TrackedItem(item) for item in _correct_request(responses)}
        self._by_request_index: dict[int, TrackedItem] = {}

        self._tool_outputs_by_call_id: dict[str | None, TrackedItem] = {}
        for response in responses:
            for tracked in self.look_up(response.tool_outputs):
                self._tool_outputs_by_call_id[answered_call_id(tracked.original)] = tracked

        self._last_messages: list[TrackedItem] = []
        for tracked in self.look_up(responses[-1].output):
            if is_assistant_message(tracked.original) and text_of(tracked.original.get("content")).strip():
                self._last_messages.append(tracked)

    def look_up(self, originals: list[Json]) -> list[TrackedItem]:
        """Return the `TrackedItem` of each of these items."""
        return [self._by_identity[id(item)] for item in originals]

    def find_in_request(self, request: list[Json], replay: Replay) -> list[Json]:
        """Record where the request has each tracked item. Return the items of the request that match none."""
        extra_items = []
        originals = replay.originals[replay.stored_count :]
        for index, (item, sent) in enumerate(zip(request, originals, strict=True)):
            tracked: TrackedItem | None
            if sent is not None:
                tracked = self._by_identity[id(sent.item)]
            else:
                tracked = self._tool_outputs_by_call_id.get(answered_call_id(item))

            if tracked is not None:
                matches = [tracked]
                self._by_request_index[index] = tracked
            else:
                matches = self._messages_merged_into(item)

            for match in matches:
                match.sent_back = item
                match.request_index = index
            if not matches:
                extra_items.append(item)
        return extra_items

    def assign(self, violations: list[Violation]) -> None:
        """Give each violation to the item that it is about."""
        for violation in violations:
            tracked = self._by_identity.get(id(violation.loss.item))
            if tracked is None:
                tracked = self._by_request_index.get(violation.loss.index)
            if tracked is not None:
                tracked.violations.append(violation)

    def _messages_merged_into(self, item: Json) -> list[TrackedItem]:
        """Return the messages that an unmatched item stands for. A parser may join a response's messages in one."""
        if not is_assistant_message(item):
            return []
        return [message for message in self._last_messages if message.sent_back is None]


def _correct_request(responses: list[AnsweredResponse]) -> list[Json]:
    """Return the input items that a client with no bugs sends after these responses."""
    items = []
    for response in responses:
        items += response.output
        items += response.tool_outputs
    return items


def _match_with_responses(request: list[Json], responses: list[AnsweredResponse]) -> Replay:
    """Return a request laid beside the responses before it, which is the form that the rules read."""
    ledger = Ledger()
    turns = []
    previous_turn = None
    last_call_id = None
    for response in responses:
        turn = SentResponse(response.output, parent=previous_turn, tools=[])
        ledger.add(turn, last_client_item=last_call_id)
        turns.append(turn)
        previous_turn = turn
        calls = pending_items(response.output)
        if calls:
            last_call_id = pending_call_id(calls[-1])

    replay = Replay({"input": request}, ledger, stored_history=_programs_started_earlier(responses))
    for turn in turns:
        # The rules look only at the responses that a request quotes. A parser may have dropped all of one.
        replay.replayed_responses.setdefault(turn, 0)
    return replay


def _programs_started_earlier(responses: list[AnsweredResponse]) -> list[Json]:
    """Return a placeholder for each program that ends in these responses, but started before them.

    In a real run, the history holds that program. Without it, the rules would take a dropped `program_output` for a
    finished turn that was trimmed from the history, which is allowed.
    """
    started_ids = set()
    programs = []
    for item in _correct_request(responses):
        if item.get("type") == "program":
            started_ids.add(item["call_id"])
        elif item.get("type") == "program_output" and item["call_id"] not in started_ids:
            programs.append({"type": "program", "call_id": item["call_id"]})
    return programs


def _violations_by_client(replay: Replay, responses: list[AnsweredResponse]) -> list[Violation]:
    """Return the violations in a request that are the client's doing.

    The responses may begin or end in the middle of a run, and then even a correct request breaks some rules. Those
    violations are left out.
    """
    correct_replay = _match_with_responses(_correct_request(responses), responses)
    unavoidable = {(rule, loss.sentence()) for rule, loss in find_violations(correct_replay)}

    violations = []
    for violation in find_violations(replay):
        rule, loss = violation
        # A comparison is about what is sent back. Whether the client answers every call is another question.
        if not isinstance(loss, UnansweredCall) and (rule, loss.sentence()) not in unavoidable:
            violations.append(violation)
    return _with_stranded_reasoning_explained(violations)


def _with_stranded_reasoning_explained(violations: list[Violation]) -> list[Violation]:
    """Blame stranded reasoning on the dropped item that should follow it. The reasoning itself came back whole."""
    dropped = [violation.loss for violation in violations if is_dropped_item(violation.loss)]
    if not dropped:
        return violations
    explained = []
    for violation in violations:
        if violation.rule.id == "reasoning-stranded":
            explained.append(Violation(violation.rule, dropped[-1]))
        else:
            explained.append(violation)
    return explained
