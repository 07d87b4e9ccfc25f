"""Puts together the body of a run's next request."""

from collections.abc import Callable, Mapping

from ..wire.controls import Controls
from ..wire.formats import FORMATS
from ..wire.json_values import Json
from .endpoints import Endpoint
from .options import Options, json_copy, without_omitted
from .socket_recovery import Continuation
from .state import State
from .structured import TextFormat


def make_body(
    state: State,
    options: Options,
    continuation: Continuation,
    *,
    tools: list[Json],
    controls: Controls,
    text_format: TextFormat | None,
) -> Json:
    """Return the body without its model. Its history has only the items that come after `continuation`."""
    wire_format = FORMATS[options.api]
    body = {**state.fields, wire_format.history_key: state.history[continuation.item_count :]}
    if options.multi_agent is not None:
        body["multi_agent"] = options.multi_agent
    if options.stream:
        body = {"stream": True, **wire_format.fields_for_stream_usage(), **body}
    if text_format:
        body = text_format.add_to(body, wire_format)
    body |= controls.request_fields(tools, wire_format)
    body |= options.extra_body or {}
    if continuation.response_id:  # it replaces the user's own id, which names the response before the run
        body["previous_response_id"] = continuation.response_id
    return body


def body_for_endpoint(body: Json, endpoint: Endpoint) -> Json:
    """Return the body with the endpoint's model, and without a parameter that the endpoint does not support."""
    body = {"model": endpoint.model, **body}
    if endpoint.lacks("parallel_tool_calls"):
        body.pop("parallel_tool_calls", None)  # we enforce it all the same
    return body


def body_from_user(body: Json, before_request: Callable[[Json], object]) -> Json:
    """Return the body as the user's function changes it.

    The function gets a copy, and we copy what it returns. So nothing that it keeps can change the transcript later.
    """
    changed = before_request(json_copy(body))
    if not isinstance(changed, Mapping):
        raise TypeError(f"before_request must return the request's body, not {type(changed).__name__}")
    copy: Json = json_copy(without_omitted(changed))
    return copy
