"""What the loop does differently in a multi-agent run, where the items of a root agent and its subagents interleave."""

from collections.abc import Mapping
from typing import Any

from ..wire.json_values import Json
from ..wire.kinds import ROOT_AGENT, agent_name, final_messages, standing_answer

NO_ANSWER = (
    "every agent has stopped, but the root agent gave no final message. A subagent's message is not the answer. "
    "To ask again, pass this error's state to resume"
)
MULTI_AGENT_ON_SOCKET = (
    "multi_agent: on a WebSocket, tool outputs must be sent with response.inject, which the loop does not support. "
    "Use transport='http'"
)
_BETA_HEADER = "OpenAI-Beta"
_BETA = "responses_multi_agent=v1"


def beta_header(headers: Mapping[str, Any]) -> Json:
    """Return the header that turns multi-agent on. It keeps any other beta that `headers` ask for."""
    name, betas = _BETA_HEADER, []
    for given_name, value in headers.items():
        if given_name.lower() == _BETA_HEADER.lower():
            name = given_name
            betas = [beta.strip() for beta in value.split(",")] if isinstance(value, str) else []
    return {name: ",".join(dict.fromkeys([*betas, _BETA]))}


def has_agents(output: list[Json]) -> bool:
    """Tell whether a response is from a multi-agent run."""
    return any(item.get("agent") for item in output)


def all_have_stopped(output: list[Json]) -> bool:
    """Tell whether a response with no call to answer ends a multi-agent run.

    It does not if it has a program's result, since an agent may read that only in the next response.
    """
    return has_agents(output) and not any(item.get("type") == "program_output" for item in output)


def root_answer(output: list[Json], history: list[Json]) -> Json | None:
    """Return the root agent's last final message, given a response that leaves no call to answer.

    The root may have given it in an earlier response of the turn, while a subagent still waited for a tool output.
    """
    if messages := final_messages([item for item in output if agent_name(item) == ROOT_AGENT]):
        return messages[-1]
    if not all_have_stopped(output):
        return None
    answer = standing_answer(history)
    if answer is None or not answer.get("agent"):  # a lossy parser drops `agent`, so it may be a subagent's
        return None
    return answer
