"""The table of probes. Each is one request, and a scene's controls come before whatever rests on them."""

from dataclasses import dataclass

from ..wire.json_values import Json
from . import mistakes, outcomes
from .mistakes import Make, branch, changing, dropping
from .outcomes import ACCEPTED, FAILS, REFUSED, RESTARTS, RESUMES, Reading, acceptance, result, result_holding
from .paused_run import Pause
from .scenarios import CHATTING, NAMESPACED, NO_SCHEMA, PLAIN, STREAMED, Scene


@dataclass(frozen=True)
class Probe:
    name: str
    rule: str | None
    """The rule that it breaks. None for a correct request."""
    make: Make
    expected: str
    read: Reading = outcomes.fate
    scene: Scene = PLAIN
    control: bool = False
    """Unless it goes as expected, the later probes of its scene are not sent."""


def _control(name: str, scene: Scene = PLAIN) -> Probe:
    return Probe(name, None, Pause.continuation, RESUMES, scene=scene, control=True)


def _message_before_the_output(pause: Pause) -> Json:
    request = pause.continuation()
    request["input"].insert(-1, {"role": "assistant", "content": "I am looking that up."})
    return request


_CALL, _OUTPUT = "function_call", "function_call_output"
_STRANGER = {"type": "program", "caller_id": "call_" + "0" * 24}
_CHANGED = "program-changed"

FOUNDATION = (_control("control"), _control("control-repeated"))
"""Every scene rests on these. An endpoint that resumes a program only once would seem to refuse every mistake."""

PROBES = (
    *FOUNDATION,
    Probe("program-and-caller-dropped", "program-and-caller-dropped", mistakes.no_program_or_caller, RESTARTS),
    Probe("output-caller-missing", "caller-lost", dropping(_OUTPUT, "caller"), REFUSED),
    Probe("output-caller-changed", "caller-lost", changing(_OUTPUT, "caller", lambda _: _STRANGER), REFUSED),
    Probe("call-caller-missing", "caller-lost", dropping(_CALL, "caller"), REFUSED),
    Probe("call-caller-changed", "caller-lost", changing(_CALL, "caller", lambda _: _STRANGER), REFUSED),
    Probe("fingerprint-changed", _CHANGED, changing("program", "fingerprint", mistakes.other_fingerprint), REFUSED),
    Probe("code-changed", _CHANGED, changing("program", "code", lambda item: item["code"] + "\n// edited"), REFUSED),
    Probe("arguments-changed", _CHANGED, changing(_CALL, "arguments", lambda _: '{"sku":"other"}'), REFUSED),
    Probe("output-before-call", "reordered", mistakes.output_first, REFUSED),
    Probe("message-inserted", "message-inserted", _message_before_the_output, RESTARTS),
    Probe("tools-omitted", "tools-omitted", mistakes.no_tools, FAILS),
    Probe("async_-added", "unknown-field", changing(_CALL, "async_", lambda _: None), REFUSED),
    Probe("parsed_arguments-added", "unknown-field", changing(_CALL, "parsed_arguments", lambda _: None), REFUSED),
    Probe("hosted-tool-missing", "hosted-tool-missing", mistakes.no_hosted_tool, "no program", outcomes.programs),
    Probe("several-texts", None, branch("lines"), r'"one\ntwo"', result),
    Probe("throw", None, branch("throw"), "fails with cause", result_holding("on purpose", FAILS, "fails with cause")),
    Probe("image", None, branch("image"), "JSON in result", result_holding('"image_url"', RESUMES, "JSON in result")),
    Probe("control-next-turn", None, Pause.next_turn, ACCEPTED, acceptance, control=True),
    Probe(
        "result-changed", _CHANGED, changing("program_output", "result", lambda _: "edited", Pause.next_turn), REFUSED,
        acceptance,
    ),
    Probe("result-dropped", _CHANGED, mistakes.no_result, REFUSED, acceptance),
    Probe("phase-dropped", "detail-lost", dropping("message", "phase", Pause.next_turn), ACCEPTED, acceptance),
    _control("control-streamed", STREAMED),
    Probe("done-fingerprint", None, mistakes.done_fingerprint, RESUMES, scene=STREAMED),
    Probe("no-output-schema", None, branch("plain"), '"a string"', result, NO_SCHEMA),
    _control("control-namespaced", NAMESPACED),
    Probe("namespace__name", None, branch("namespace"), "tool is called", outcomes.namespace, NAMESPACED),
    Probe("control-chat", None, Pause.continuation, ACCEPTED, acceptance, CHATTING, control=True),
    Probe("chat-call-unanswered", "chat-unpaired", mistakes.no_tool_message, REFUSED, acceptance, CHATTING),
    Probe("chat-call-dropped", "chat-unpaired", mistakes.no_chat_call, REFUSED, acceptance, CHATTING),
    Probe(
        "reasoning-details-dropped", "reasoning-details-lost", dropping("assistant", "reasoning_details"), ACCEPTED,
        acceptance, CHATTING,
    ),
)  # fmt: skip

UNPROBED = {
    "limits and timeouts": "finding one takes many requests, or a program that wastes the endpoint's time",
    "several programs in one response": "the model decides that, and no request can force it",
    "tools that are not loaded or not listed": "the model sees the restriction, and writes its program around it",
}
"""What stays assumed, and why. An assumed rule with no probe needs an entry under its id."""
