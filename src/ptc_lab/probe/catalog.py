"""The list of all probes, in the order in which they are sent.

A control is a probe with a correct request. It comes before the other probes of its setup, because a refused mistake
shows nothing if the endpoint refuses the correct request too.
"""

from dataclasses import dataclass

from . import mistakes, outcomes, setups
from .mistakes import RequestBuilder, drop_field, set_field, take_branch
from .outcomes import ACCEPTED, FAILS, REFUSED, RESTARTS, RESUMES, Describer
from .paused_run import PausedRun
from .setups import ProbeSetup


@dataclass(frozen=True, kw_only=True)
class Probe:
    """One request, and the reaction that PTC Lab expects."""

    name: str
    rule: str | None = None
    """The id of the rule that the request breaks, or None if the request is correct."""
    setup: ProbeSetup = setups.PLAIN
    build_request: RequestBuilder
    describe: Describer = outcomes.describe_program_state
    """Puts the response into words, which are compared with `expected`."""
    expected: str
    is_control: bool = False
    """If a control does not go as expected, the later probes of its setup are not sent."""


def _control(name: str, setup: ProbeSetup = setups.PLAIN) -> Probe:
    """Return a control that continues the waiting program correctly."""
    return Probe(name=name, setup=setup, build_request=PausedRun.continuation, expected=RESUMES, is_control=True)


_UNKNOWN_CALLER = {"type": "program", "caller_id": "call_" + "0" * 24}

BASIC_CONTROLS = (_control("control"), _control("control-repeated"))
"""If either of these fails, nothing more is sent for any setup.

The probes continue the same program many times, so the same request is sent twice here. An endpoint that resumes a
program only once would otherwise seem to refuse every mistake.
"""

PROBES = (
    *BASIC_CONTROLS,
    # Mistakes while a program waits
    Probe(
        name="program-and-caller-dropped",
        rule="program-and-caller-dropped",
        build_request=mistakes.drop_program_and_caller,
        expected=RESTARTS,
    ),
    Probe(
        name="output-caller-missing",
        rule="caller-lost",
        build_request=drop_field("function_call_output", "caller"),
        expected=REFUSED,
    ),
    Probe(
        name="output-caller-changed",
        rule="caller-lost",
        build_request=set_field("function_call_output", "caller", _UNKNOWN_CALLER),
        expected=REFUSED,
    ),
    Probe(
        name="call-caller-missing",
        rule="caller-lost",
        build_request=drop_field("function_call", "caller"),
        expected=REFUSED,
    ),
    Probe(
        name="call-caller-changed",
        rule="caller-lost",
        build_request=set_field("function_call", "caller", _UNKNOWN_CALLER),
        expected=REFUSED,
    ),
    Probe(
        name="fingerprint-changed",
        rule="program-changed",
        build_request=mistakes.change_fingerprint,
        expected=REFUSED,
    ),
    Probe(
        name="code-changed",
        rule="program-changed",
        build_request=mistakes.change_code,
        expected=REFUSED,
    ),
    Probe(
        name="arguments-changed",
        rule="program-changed",
        build_request=set_field("function_call", "arguments", '{"sku":"other"}'),
        expected=REFUSED,
    ),
    Probe(
        name="output-before-call",
        rule="reordered",
        build_request=mistakes.put_output_before_call,
        expected=REFUSED,
    ),
    Probe(
        name="message-inserted",
        rule="message-inserted",
        build_request=mistakes.insert_message_before_output,
        expected=RESTARTS,
    ),
    Probe(
        name="tools-omitted",
        rule="tools-omitted",
        build_request=mistakes.omit_function_tools,
        expected=FAILS,
    ),
    Probe(
        name="async_-added",
        rule="unknown-field",
        build_request=set_field("function_call", "async_", None),
        expected=REFUSED,
    ),
    Probe(
        name="parsed_arguments-added",
        rule="unknown-field",
        build_request=set_field("function_call", "parsed_arguments", None),
        expected=REFUSED,
    ),
    # A mistake in the first request
    Probe(
        name="hosted-tool-missing",
        rule="hosted-tool-missing",
        build_request=mistakes.omit_hosted_tool,
        describe=outcomes.describe_new_program,
        expected=outcomes.NO_PROGRAM,
    ),
    # What the JavaScript runtime does
    Probe(
        name="several-texts",
        build_request=take_branch("lines"),
        describe=outcomes.describe_result,
        expected=r'"one\ntwo"',
    ),
    Probe(
        name="throw",
        build_request=take_branch("throw"),
        describe=outcomes.describe_throw,
        expected=outcomes.FAILS_WITH_CAUSE,
    ),
    Probe(
        name="image",
        build_request=take_branch("image"),
        describe=outcomes.describe_image,
        expected=outcomes.IMAGE_AS_JSON,
    ),
    # Mistakes in the next turn, after the program has finished
    Probe(
        name="control-next-turn",
        build_request=PausedRun.next_turn,
        describe=outcomes.describe_acceptance,
        expected=ACCEPTED,
        is_control=True,
    ),
    Probe(
        name="result-changed",
        rule="program-changed",
        build_request=set_field("program_output", "result", "edited", base=PausedRun.next_turn),
        describe=outcomes.describe_acceptance,
        expected=REFUSED,
    ),
    Probe(
        name="result-dropped",
        rule="program-changed",
        build_request=mistakes.drop_program_output,
        describe=outcomes.describe_acceptance,
        expected=REFUSED,
    ),
    Probe(
        name="phase-dropped",
        rule="detail-lost",
        build_request=drop_field("message", "phase", base=PausedRun.next_turn),
        describe=outcomes.describe_acceptance,
        expected=ACCEPTED,
    ),
    # Streams
    _control("control-streamed", setups.STREAMED),
    Probe(
        name="done-fingerprint",
        setup=setups.STREAMED,
        build_request=mistakes.use_streamed_fingerprint,
        expected=RESUMES,
    ),
    # Other kinds of tool
    Probe(
        name="no-output-schema",
        setup=setups.NO_SCHEMA,
        build_request=take_branch("plain"),
        describe=outcomes.describe_result,
        expected='"a string"',
    ),
    _control("control-namespaced", setups.NAMESPACED),
    Probe(
        name="namespace__name",
        setup=setups.NAMESPACED,
        build_request=take_branch("namespace"),
        describe=outcomes.describe_namespaced_call,
        expected=outcomes.TOOL_IS_CALLED,
    ),
    # Chat Completions
    Probe(
        name="control-chat",
        setup=setups.CHAT_COMPLETIONS,
        build_request=PausedRun.continuation,
        describe=outcomes.describe_acceptance,
        expected=ACCEPTED,
        is_control=True,
    ),
    Probe(
        name="chat-call-unanswered",
        rule="chat-unpaired",
        setup=setups.CHAT_COMPLETIONS,
        build_request=mistakes.drop_tool_messages,
        describe=outcomes.describe_acceptance,
        expected=REFUSED,
    ),
    Probe(
        name="chat-call-dropped",
        rule="chat-unpaired",
        setup=setups.CHAT_COMPLETIONS,
        build_request=mistakes.drop_assistant_message,
        describe=outcomes.describe_acceptance,
        expected=REFUSED,
    ),
    Probe(
        name="reasoning-details-dropped",
        rule="reasoning-details-lost",
        setup=setups.CHAT_COMPLETIONS,
        build_request=drop_field("assistant", "reasoning_details"),
        describe=outcomes.describe_acceptance,
        expected=ACCEPTED,
    ),
)

UNPROBED = {
    "limits and timeouts": "finding one takes many requests, or a program that wastes the endpoint's time",
    "several programs in one response": "the model decides that, and no request can force it",
    "tools that are not loaded or not listed": "the model sees the restriction, and writes its program around it",
    "multi-agent-unsupported": "multi-agent mode is a beta, which the probe does not turn on",
    "multi-agent-call-answered": "the model decides whether to start a subagent, and no request can force it",
    "subagent-lost": "the model decides whether to start a subagent, and no request can force it",
}
"""The assumptions that no probe checks, each with the reason.

A rule whose grade is "assumed" must have either a probe, or an entry here with the rule's id as its key.
"""
