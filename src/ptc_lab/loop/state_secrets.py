"""Takes credentials out of a state before it is handed out, and puts them back when it is resumed.

A credential can be in a state in two ways. It can be a field of its own, such as an MCP server's `authorization`. That
field is removed, and the state keeps its path. Or it can occur in some text, such as a tool's result. There it is
replaced by a marker. `resume` refuses to go on until it has been given each one again.
"""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from ..transcript.markers import originals_of, replace_in_texts, with_markers
from ..transcript.secrets import clean_body
from ..wire.errors import ParseError
from ..wire.json_values import Json
from .fingerprints import fingerprints_of
from .state import Path, State

_FIELDS_WITH_TEXT = (
    "options",
    "fields",
    "history",
    "earlier_calls",
    "text",
    "calls",
    "outputs",
    "mcp_results",
    "failures",
)
_ABSENT = object()


def dump_state(state: State, secrets: Collection[str]) -> str:
    """Return a state as JSON text, without fields that are named like credentials and without any of `secrets`."""
    whole = dict(state)
    saved = whole | {
        "options": state.options | {"extra_body": clean_body(state.options.get("extra_body"))},
        "fields": clean_body(state.fields),
        "history": [_clean_item(item) for item in state.history],
        "outputs": {index: _clean_item(item) for index, item in state.outputs.items()},
    }
    saved["removed"] = list(_paths_that_differ(whole, saved, []))
    saved["fingerprints"] = sorted({*state.fingerprints, *fingerprints_of(secrets)})

    text = _to_json(saved)
    if not secrets:
        return text
    saved = json.loads(text)
    texts, markers = with_markers({name: saved[name] for name in _FIELDS_WITH_TEXT}, secrets)
    return _to_json(saved | texts | {"markers": markers})


def restore_secrets(
    state: State, *, keywords: Json, tools: list[Json], known: Collection[str], credentials: Mapping[str, object]
) -> State:
    """Return the state with all that `dump_state` removed, or raise ValueError naming what is still missing.

    `keywords`, `tools` and `credentials` are the arguments of `resume`, and `known` holds the credentials among them.
    """
    if not state.removed and not state.markers and not credentials:
        return state
    names = [_name_of(path) for path in state.removed] + state.markers
    if unknown := credentials.keys() - set(names):
        raise ValueError(f"credentials[{min(unknown)!r}]: nothing of that name was removed. These were: {names}")

    saved = json.loads(_to_json(dict(state)))
    missing = []
    for path in state.removed:
        value = credentials.get(_name_of(path), _ABSENT)
        if value is _ABSENT:
            value = _given_again(path, saved, keywords=keywords, tools=tools)
        if value is _ABSENT:
            missing.append(_name_of(path))
        elif value is not None:
            _put(saved, path, value)

    originals = originals_of(state.markers, known)
    for marker in state.markers:
        if marker in credentials:
            originals[marker] = str(credentials[marker] or "[removed]")
        elif marker not in originals:
            missing.append(marker)

    if missing:
        raise ValueError(
            f"the state holds no credentials, and these were removed from it: {', '.join(missing)}. Give resume the "
            "same client, options and MCP servers as the run had. Or pass credentials={name: value} with these names, "
            "where None means to go on without, as for a token that has expired or been renewed"
        )
    saved |= replace_in_texts({name: saved[name] for name in _FIELDS_WITH_TEXT}, originals)
    return State.model_validate(saved | {"removed": [], "markers": []})


def _clean_item(item: Json) -> Json:
    """Only an item that declares tools has credentials among its fields."""
    if "tools" not in item:
        return item
    return item | {"tools": clean_body({"tools": item["tools"]})["tools"]}


def _paths_that_differ(original: Any, cleaned: Any, path: Path) -> Iterator[Path]:
    if original is cleaned or original == cleaned:
        return
    if isinstance(original, dict) and isinstance(cleaned, dict):
        for key, value in original.items():
            yield from _paths_that_differ(value, cleaned.get(key, _ABSENT), [*path, str(key)])
    elif isinstance(original, list) and isinstance(cleaned, list) and len(original) == len(cleaned):
        for index, value in enumerate(original):
            yield from _paths_that_differ(value, cleaned[index], [*path, index])
    elif original not in (None, "", {}, []):
        yield path


def _given_again(path: Path, saved: Json, *, keywords: Json, tools: list[Json]) -> Any:
    """Find a removed value among the arguments of `resume`."""
    if path[0] in ("options", "fields"):
        return _get(keywords, path[1:])
    # Otherwise it belongs to an MCP server that an item loaded, and `tools` may hold that server too.
    for length in range(len(path)):
        label = _get(saved, [*path[:length], "server_label"])
        for tool in tools:
            if tool.get("server_label") == label:
                return _get(tool, path[length:])
    return _ABSENT


def _get(value: Any, path: Path) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return _ABSENT
    return value


def _put(saved: Json, path: Path, value: object) -> None:
    parent = _get(saved, path[:-1])
    try:
        parent[path[-1]] = value
    except (LookupError, TypeError):
        raise ParseError(f"state.removed: the state has no place {_name_of(path)}") from None


def _name_of(path: Path) -> str:
    """Return a path as the user would write it, such as `extra_body.client_secret` or `history[2].tools[0].headers`."""
    steps = path[1:] if path[:1] in (["options"], ["fields"]) else path
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).removeprefix(".")


def _to_json(saved: Json) -> str:
    return json.dumps(saved, default=to_jsonable_python, separators=(",", ":"))
