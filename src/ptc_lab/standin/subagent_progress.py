"""Reads from the current turn which subagents were spawned, and what each has done since."""

from ..wire.json_values import Json, is_json, loads
from ..wire.kinds import ROOT_AGENT, agent_names, ends_agents_turn, text_of


def subagent_path(name: str) -> str:
    """Return the `agent_name` of the root agent's subagent with this name."""
    return f"{ROOT_AGENT}/{name}"


def subagent_items(name: str, turn: list[Json]) -> list[Json] | None:
    """Return a subagent's items since it was last spawned, or None if the turn does not show that it was."""
    path = subagent_path(name)
    items: list[Json] | None = None
    for item, agent in zip(turn, agent_names(turn), strict=True):
        if _spawned_name(item) == name:
            items = []
        elif items is not None and agent == path:
            items.append(item)
    return items


def subagent_answer(name: str, turn: list[Json]) -> str | None:
    """Return the text of a subagent's final message, or None if it has not finished."""
    for item in subagent_items(name, turn) or ():
        if ends_agents_turn(item):
            return text_of(item.get("content"))
    return None


def _spawned_name(item: Json) -> object:
    """Return the name of the subagent that an item spawns, or None if it spawns none."""
    if item.get("type") != "multi_agent_call" or item.get("action") != "spawn_agent":
        return None
    text = str(item.get("arguments"))
    arguments = loads(text) if is_json(text) else None
    if isinstance(arguments, dict):
        return arguments.get("task_name")
    return None
