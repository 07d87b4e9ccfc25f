"""Compare two ways of sending a response back to the API. Usually they are OpenHands' parser and the fixed parser.

The functions here differ in where the responses and the two requests come from. `side_by_side` draws the result, and
`terminal` prints it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType

from .. import today
from ..contract import validation
from ..transcript import Exchange
from ..transcript.read import read_response
from ..wire import responses as fixed_parser
from ..wire.errors import ParseError
from ..wire.items import Call
from ..wire.json_values import Json
from ..wire.kinds import answered_call_id, input_items, pending_items
from .item_tracking import AnsweredResponse, build_side
from .sides import Side

_TODAYS_PARSER_NAME = "OpenHands' parser"
_FIXED_PARSER_NAME = "The fixed parser"
_PLACEHOLDER_RESULT = "…"

_ResultsByCallId = Mapping[str | None, object]


@dataclass(frozen=True)
class Comparison:
    """One response, and two versions of the request that follows it."""

    output: list[Json]
    """The items of the response."""
    sides: tuple[Side, Side]
    """First the version that may lose something, and then the fixed one."""
    leading_messages: Sequence[Json] = ()
    """The user's messages with which both requests start."""
    trailing_messages: Sequence[Json] = ()
    """The user's messages with which both requests end."""

    def request(self, side: Side) -> list[Json]:
        """Return the whole input of one side's request, with the user's messages."""
        return [*self.leading_messages, *side.request, *self.trailing_messages]


def compare_response(response: object) -> Comparison:
    """Put one response through both parsers. Each call gets a placeholder as its result.

    Raises ParseError if the response is malformed or is an error.
    """
    output = fixed_parser.to_input(fixed_parser.parse_output(response))
    problem = validation.response_problem({"output": output})
    if problem:
        raise ParseError(problem)
    return Comparison(output, _sides_of_both_parsers([output], results={}))


def compare_file(name: str, data: bytes, notes: list[str] | None = None) -> Comparison:
    """Put the response in a file through both parsers. If the reader skips entries of the file, `notes` is told why."""
    response = read_response(name, data, notes)
    try:
        return compare_response(response)
    except ParseError as error:
        raise ParseError(f"{name}: {error}") from None


def compare_run(transcript: Sequence[Exchange], number: int) -> Comparison:
    """Put a run through both parsers, up to its response `number`, which is counted from 1."""
    outputs = []
    for exchange in transcript[:number]:
        response = exchange["response"] or {}
        outputs.append(response["output"])
    results = _results_in(_input_of(transcript[-1]))  # the last request holds the result of every call

    follow_up = []
    if not pending_items(outputs[-1]):  # the run has ended, so there is a next request only if the user writes again
        follow_up.append({"role": "user", "content": "Thanks. Now the same again."})
    return Comparison(
        output=outputs[-1],
        sides=_sides_of_both_parsers(outputs, results),
        leading_messages=_input_of(transcript[0]),
        trailing_messages=follow_up,
    )


def compare_client_request(name: str, output: list[Json], sent: list[Json]) -> Comparison:
    """Compare what the client `name` really sent after its first response with what the fixed parser sends."""
    results = _results_in(sent)
    responses = _with_tool_outputs([output], results)
    fixed_request = _next_request(fixed_parser, [output], results)
    client_side = build_side(name, responses, sent)
    fixed_side = build_side(_FIXED_PARSER_NAME, responses, fixed_request)
    return Comparison(output, (client_side, fixed_side))


def _sides_of_both_parsers(outputs: list[list[Json]], results: _ResultsByCallId) -> tuple[Side, Side]:
    responses = _with_tool_outputs(outputs, results)
    todays_side = build_side(_TODAYS_PARSER_NAME, responses, _next_request(today, outputs, results))
    fixed_side = build_side(_FIXED_PARSER_NAME, responses, _next_request(fixed_parser, outputs, results))
    return todays_side, fixed_side


def _with_tool_outputs(outputs: list[list[Json]], results: _ResultsByCallId) -> list[AnsweredResponse]:
    """Return each response together with the correct tool outputs for its calls."""
    responses = []
    for output in outputs:
        # The fixed parser sends back every item of the response. All that follows them is tool outputs.
        request = _next_request(fixed_parser, [output], results)
        responses.append(AnsweredResponse(output, tool_outputs=request[len(output) :]))
    return responses


def _next_request(parser: ModuleType, outputs: list[list[Json]], results: _ResultsByCallId) -> list[Json]:
    """Return the input items that an agent with this parser sends after these responses."""
    request: list[Json] = []
    for output in outputs:
        items = parser.parse_output(output)
        tool_outputs = []
        for item in items:
            if isinstance(item, Call):
                result = results.get(item.call_id, _PLACEHOLDER_RESULT)
                tool_outputs.append(item.result(result))
        request += parser.to_input(items + tool_outputs)
    return request


def _input_of(exchange: Exchange) -> list[Json]:
    request = exchange["request"] or {}
    return input_items(request["input"])


def _results_in(items: list[Json]) -> _ResultsByCallId:
    """Return the result in each tool output among the items."""
    return {answered_call_id(item): item["output"] for item in items if "output" in item}
