"""Makes a Conversation from the arguments of `run`, or from a state and the arguments of `resume`."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..store import Location, is_url
from ..transcript.markers import is_marker
from ..transcript.secrets import find_credentials
from ..wire.formats import FORMATS, RESPONSES
from ..wire.items import Item
from ..wire.json_values import Json
from ..wire.kinds import answered_call_id, calling_program_id, input_items
from .conversation import Conversation
from .credentials import credentials_in_arguments
from .endpoints import Target
from .options import json_copy, sort_keywords, without_omitted
from .state import State
from .state_secrets import restore_secrets


def begin_conversation(target: Target, given: str | Iterable[object], keywords: Json) -> Conversation:
    """Start a new run from its `input` and its other keyword arguments."""
    keywords = _tidy(keywords)
    options, request_fields = sort_keywords(keywords)
    wire = FORMATS[options.api]
    parser = options.parser or wire

    if isinstance(given, Mapping):
        raise TypeError("input: expected a string or a list of items. Put a single item in a list")
    items: list[object] = []
    for item in input_items(given):
        items += parser.to_input([item]) if isinstance(item, Item) else [item]
    history, fields = wire.start_conversation(json_copy(items), request_fields, store=options.store)

    state = State.model_construct(journal_position=uuid.uuid4().hex, fields=fields, history=history)
    if history and answered_call_id(history[-1]) and (program_id := calling_program_id(history[-1])):
        state.waiting_programs = [program_id]  # the input continues a program, so a new one would be a restart
    secrets = credentials_in_arguments(target, keywords) | find_credentials([], body={"input": history})
    return Conversation(target, options, state, secrets=secrets, is_resumed=False)


def resume_conversation(
    target: Target, state: State, keywords: Json, *, credentials: Mapping[str, object], client_secrets: set[str]
) -> Conversation:
    """Rebuild a run from its saved state. Raise ValueError or TypeError if it could not go on as it began."""
    keywords = _tidy(keywords)
    if keywords.get("journal") is None:
        keywords.pop("journal", None)  # `journal=None` keeps the saved journal
    _check_keywords(state, keywords)

    secrets = credentials_in_arguments(target, keywords) | client_secrets
    given_tools = [tool for tool in keywords["tools"] if isinstance(tool, dict)]
    keywords_that_lost_a_field = {str(path[1]) for path in state.removed if path[0] in ("options", "fields")}
    state = restore_secrets(state, keywords=keywords, tools=given_tools, known=secrets, credentials=credentials)
    for name in keywords_that_lost_a_field & keywords.keys():
        # Merge with the saved value, since the user may pass only the credential.
        keywords[name] = _merged((state.options | state.fields).get(name), keywords[name])

    run_format = FORMATS.get(state.options.get("api", ""), RESPONSES)
    if not run_format.has_instructions_field and (instructions := keywords.pop("instructions", None)):
        _check_chat_instructions(state, instructions)

    stored_options = dict(state.options)
    if state.home and not isinstance(target, Sequence):
        stored_options["model"] = state.home.model
    options, request_fields = sort_keywords(stored_options | keywords)
    _check_journal(state, keywords.get("journal"))
    state.fields |= request_fields

    secrets |= find_credentials([], body={**state.fields, **(options.extra_body or {}), "input": state.history})
    secrets |= {value for name, value in credentials.items() if is_marker(name) and isinstance(value, str) and value}
    return Conversation(target, options, state, secrets=secrets, is_resumed=True)


def _tidy(keywords: Json) -> Json:
    """Leave out what is not given, and make `tools` a list, since it is read more than once."""
    keywords = without_omitted(keywords)
    return keywords | {"tools": list(keywords.get("tools") or ())}


def _check_keywords(state: State, keywords: Json) -> None:
    for name in ("api", "store"):
        if name in keywords and keywords[name] != state.options.get(name):
            raise TypeError(f"{name}: this cannot be changed on resume")

    if state.had_tools and not keywords["tools"]:
        raise ValueError("tools: they are not saved in a state. Pass resume the same tools as the run had")
    for name in state.needed_again:
        if keywords.get(name) is None:
            ways_without = {"before_request": "lambda body: body", "extra_headers": "{}", "extra_query": "{}"}
            hint = f" To go on without, pass {name}={ways_without[name]}" if name in ways_without else ""
            if name == "journal":
                hint = " It was a Redis URL, which may hold a password"
            raise ValueError(f"{name}: the run had this, and a state cannot hold it. Give it to resume again.{hint}")


def _check_journal(state: State, given: Location) -> None:
    """Raise ValueError if this resume would not see the claims that another has made in the run's journal."""
    if "journal" in state.needed_again and given is not None and not is_url(given):
        raise ValueError("journal: the run used Redis, not a file. With two journals, a call could run twice")
    if not state.options.get("journal"):
        return

    saved = Path(state.options["journal"])
    if given is None:
        if not saved.is_file():
            raise ValueError(
                f"journal: the run used {saved}, which is not there. Pass its new location to resume. If it is lost, "
                "and you know that the calls have not run, pass a new path and allow_new_journal=True"
            )
    elif saved.is_file() and not (Path(given).exists() and saved.samefile(given)):
        # This happens with a relative path, if the working directory has changed.
        raise ValueError(
            f"journal: the run used {saved}, and this is another one. With two journals, a call could run twice. "
            "Leave `journal` out, and resume uses the run's own. If that file is damaged, move it away first"
        )


def _check_chat_instructions(state: State, instructions: object) -> None:
    """In Chat Completions they are the first message of the history, so they cannot change."""
    if state.history[:1] != [{"role": "system", "content": instructions}]:
        raise TypeError("instructions: in Chat Completions, these cannot be changed on resume")


def _merged(stored: object, given: object) -> object:
    """Merge two JSON values. Where both are not objects, the given one wins."""
    if not isinstance(stored, dict) or not isinstance(given, Mapping):
        return given
    return stored | {key: _merged(stored.get(key), value) for key, value in given.items()}
