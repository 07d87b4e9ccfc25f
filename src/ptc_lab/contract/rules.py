"""The table of rules. Nothing in it was tried against the live API, so each reaction carries its grade."""

import re
from dataclasses import dataclass
from typing import Literal

Grade = Literal["documented", "recorded", "reported", "assumed"]

GRADES: dict[Grade, str] = {
    "documented": "OpenAI's guide, its OpenAPI file or the types of its Python package say so.",
    "recorded": "Seen in real API traffic that a public project kept.",
    "reported": "Someone's account of a live run.",
    "assumed": "No evidence. This is PTC Lab's own choice.",
}


@dataclass(frozen=True, kw_only=True)
class Rule:
    id: str
    mistake: str
    reaction: str
    grade: Grade
    """The evidence for `reaction`."""
    source: str
    repair: str
    lesson: str = "the-two-sided-fix"
    severity: Literal["error", "warning"] = "error"
    wording: str | None = None
    """The real API's message, where it is known."""
    code: str | None = None


_GUIDE = "OpenAI's guide states the rule"
_UNKNOWN = "The guide forbids it. Nobody has published the API's reaction; the stand-in answers a 400 of its own."
_REPLAY = "Send back every item, whole and in order: response.output as it is, or to_input(parse_output(response))."
_CALLER = "Keep each call's caller, and copy it to the call's output, by hand or with call.result(value, tool)."

# In the order in which the stand-in applies them, which fits the recorded requests that hold several faults.
_TABLE = (
    Rule(
        id="unknown-field",
        mistake="An item carries a field that the openai package added",
        reaction="For async_, parsed_arguments and parsed, the stand-in's 400 is assumed. For status: null on "
        "reasoning, which a plain model_dump() writes, the API answers 400.",
        grade="reported",
        source="openai-python 3008; 1jehuang/jcode 1028",
        repair="Replay with to_input(parse_output(response)), not with model_dump().",
        lesson="check-your-stack",
        wording="Unknown parameter: 'input[{index}].{field}'.",
        code="unknown_parameter",
    ),
    Rule(
        id="missing-field",
        mistake="A program or program_output lacks its id, or another required field",
        reaction="The fields are documented as required. A program_output with no id gets a 400.",
        grade="reported",
        source="combycode/llm-sdk-ts at d5d7ca4a",
        repair="Keep ids when you store items.",
        lesson="one-exchange",
        wording="Missing required parameter: 'input[{index}].{field}'.",
        code="missing_required_parameter",
    ),
    Rule(
        id="program-id",
        mistake="A program's id does not start with cm",
        reaction="400.",
        grade="recorded",
        source="braintrustdata/lingua at 402dc4d1",
        repair="Send back the id that the API gave.",
        lesson="one-exchange",
        wording="Invalid 'input[{index}].id': '{id}'. Expected an ID that begins with 'cm'.",
        code="invalid_value",
    ),
    Rule(
        id="output-not-json",
        mistake="An output is not JSON, and its tool has an output_schema",
        reaction="400, for direct calls too.",
        grade="recorded",
        source="braintrustdata/lingua at 402dc4d1; vercel/ai at 194aae9a",
        repair="Send JSON, for failures too: call.result(value, tool) and call.error(message) do. JSON that misses the "
        "schema is reported to pass.",
        wording="Invalid function_call_output.output: expected a JSON string because the function declares "
        "output_schema.",
        code="invalid_value",
    ),
    Rule(
        id="output-without-call",
        mistake="An output has no call",
        reaction="400, seen for direct calls.",
        grade="recorded",
        source="vllm-project/agentic-api at 797804e8",
        repair="Replay the call before its output, or send previous_response_id.",
        lesson="one-exchange",
        wording="No tool call found for function call output with call_id {call_id}.",
    ),
    Rule(
        id="call-without-output",
        mistake="A call has no output",
        reaction="400, seen for direct calls.",
        grade="recorded",
        source="vllm-project/agentic-api at 797804e8",
        repair="Answer every call, whatever its status: a program's call says in_progress.",
        lesson="one-exchange",
        wording="No tool output found for function call {call_id}.",
    ),
    Rule(
        id="namespace-dropped",
        mistake="A call has lost its namespace",
        reaction="400.",
        grade="reported",
        source="vercel/ai PR 15193",
        repair=_REPLAY,
        lesson="the-dropped-item",
        wording="Missing namespace for function_call '{name}'.",
    ),
    Rule(
        id="reasoning-stranded",
        mistake="A reasoning item is kept, and all that followed it is dropped",
        reaction="400.",
        grade="reported",
        source="continuedev/continue 8933",
        repair=_REPLAY,
        lesson="the-dropped-item",
        wording="Item '{id}' of type 'reasoning' was provided without its required following item.",
    ),
    Rule(
        id="reasoning-dropped",
        mistake="The reasoning before a program is dropped",
        reaction="400.",
        grade="reported",
        source="combycode/llm-sdk-ts at d5d7ca4a",
        repair=_REPLAY,
        lesson="the-dropped-item",
        wording="Item '{id}' of type 'code_mode' was provided without its required 'reasoning' item: '{reasoning}'.",
    ),
    Rule(
        id="program-dropped",
        mistake="The program is dropped, and its call keeps caller",
        reaction="No error. The model writes a new program and asks for the same call again.",
        grade="recorded",
        source="braintrustdata/lingua at bf50db60",
        repair=_REPLAY,
        lesson="the-dropped-item",
    ),
    Rule(
        id="program-and-caller-dropped",
        mistake="The program and every caller are dropped",
        reaction="No error, and the model starts over. Only the case in which the call keeps its caller has been seen.",
        grade="assumed",
        source="An extension of program-dropped",
        repair=f"{_REPLAY} {_CALLER}",
        lesson="the-dropped-item",
    ),
    Rule(
        id="caller-lost",
        mistake="The program is kept, but a caller is missing or changed",
        reaction=_UNKNOWN,
        grade="assumed",
        source=_GUIDE,
        repair=_CALLER,
    ),
    Rule(
        id="program-changed",
        mistake="A program's code, fingerprint, calls or result do not go back as they came",
        reaction=_UNKNOWN,
        grade="assumed",
        source=_GUIDE,
        repair=f"{_REPLAY} From a stream, take the finished item, never the added one.",
        lesson="the-same-bug-elsewhere",
    ),
    Rule(
        id="reordered",
        mistake="Items go back in another order",
        reaction=_UNKNOWN,
        grade="assumed",
        source=_GUIDE,
        repair="Keep one list, in the order of arrival. Do not group items by type.",
        lesson="the-dropped-item",
    ),
    Rule(
        id="unknown-previous-response",
        mistake="previous_response_id names no stored response",
        reaction="400.",
        grade="reported",
        source="Accounts of live runs",
        repair="Set store to true on the response that you continue, or replay the items instead.",
        lesson="one-exchange",
        wording="Previous response with id '{id}' not found.",
        code="previous_response_not_found",
    ),
    Rule(
        id="hosted-tool-unused",
        mistake="The hosted tool is sent, but no tool allows programmatic",
        reaction="Accepted. The model calls the tools directly.",
        grade="reported",
        source="Accounts of live runs",
        repair="Add programmatic to the allowed_callers of each tool that a program may call.",
        lesson="the-request",
        severity="warning",
    ),
    Rule(
        id="hosted-tool-missing",
        mistake="A tool allows programmatic, but the hosted tool is not sent",
        reaction="No program can run. The stand-in makes direct calls where the tools allow them.",
        grade="assumed",
        source=_GUIDE,
        repair="Build the request's tools with to_tools, which adds the hosted tool.",
        lesson="the-request",
        severity="warning",
    ),
    Rule(
        id="detail-lost",
        mistake="Something else does not go back as it came, such as a message's phase",
        reaction="No refusal is known. The model goes on with less than it had.",
        grade="assumed",
        source="OpenAI's guide asks for every item, and its types for phase",
        repair=_REPLAY,
        lesson="the-dropped-item",
        severity="warning",
    ),
    Rule(
        id="stopped-early",
        mistake="The conversation ends on an unanswered call or a bare program_output",
        reaction="Nothing: the API waits. The final message may come a response after the program_output.",
        grade="documented",
        source="OpenAI's guide",
        repair="Run every call, and ask again until a final message comes.",
        lesson="one-exchange",
        severity="warning",
    ),
    Rule(
        id="chat-unpaired",
        mistake="Chat Completions: a call has no tool message, or a tool message has no call",
        reaction="Refused. One gateway documents the rule; the stand-in answers a 400 of its own.",
        grade="assumed",
        source="The Numes gateway's documentation, not OpenAI's",
        repair="Follow the assistant message with one tool message for each call: chat.to_messages does.",
        lesson="the-same-bug-elsewhere",
    ),
    Rule(
        id="reasoning-details-lost",
        mistake="Chat Completions: reasoning_details is dropped or changed",
        reaction="It may hold signed state, which is then gone. No recording shows what an endpoint does next.",
        grade="assumed",
        source="The Numes gateway's documentation, not OpenAI's",
        repair="Send the assistant message back whole: chat.to_messages(chat.parse_output(response)).",
        lesson="the-same-bug-elsewhere",
        severity="warning",
    ),
    Rule(
        id="request-failed",
        mistake="A request ends in some other error",
        reaction="The transcript itself shows it.",
        grade="recorded",
        source="Your own traffic",
        repair="Read the message. If it names an item type, a gateway on the way may not know program items.",
        lesson="check-your-stack",
    ),
)

RULES = {rule.id: rule for rule in _TABLE}


def rule_behind(message: str) -> str | None:
    """The rule that an error message enforces, known by the real API's wording or by the stand-in's."""
    for rule in _TABLE:
        # Reports of the real wording stop at different points, so only its longest fixed stretch has to match.
        fixed = re.split(r"\{\w+\}", rule.wording or "")
        if f"rule {rule.id}:" in message or (rule.wording and max(fixed, key=len).strip(" '.:") in message):
            return rule.id
    return None
