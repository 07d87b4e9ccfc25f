"""Finds a credential by its value: it replaces each occurrence of a known secret in a text or a JSON value."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote

from pydantic_core import PydanticSerializationError, to_json

HIDDEN = "[hidden]"

# Servers that check no key are given one of these, or a short word.
_DUMMY_KEY = re.compile(
    r""".{0,5} | \d{1,7} | \D{1,7} | [a-z]{1,15}
    | lm-studio | (not?|your|my)?[-_ ]?(api)?[-_ ]?(key|needed|required|used|set)""",
    re.VERBOSE | re.IGNORECASE,
)
_MAX_JSON_LAYERS = 3
"""A tool may return JSON that quotes the body of a reply, which quotes a request. Each layer escapes a secret again."""
LONG_SECRET = 16
"""A shorter secret could be part of a word by chance, so it is hidden only where it stands alone."""


class _DeltaField(NamedTuple):
    """The field of an event that holds one delta of a streamed text."""

    parent: dict[str, Any]
    key: str


def hide_secrets(value: Any, secrets: Collection[str]) -> Any:
    """Replace each of the secrets in a text, or in all the texts of a JSON value."""
    spellings: set[str] = set()
    for secret in without_dummy_keys(secrets):
        spellings |= encoded_forms_of(secret)
    if not spellings or not may_contain(value, spellings):
        return value

    patterns = []
    for spelling in sorted(spellings, key=len, reverse=True):
        pattern = re.escape(spelling)
        if len(spelling) < LONG_SECRET:
            # An escape such as \n or %20 ends in a letter or digit, yet is no part of the word after it.
            pattern = rf"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%\w\w)){pattern}(?![A-Za-z0-9])"
        patterns.append(pattern)
    any_secret = re.compile("|".join(patterns))
    return replace_text(without_logprobs(value), partial(any_secret.sub, _replacement))


def hide_secrets_in_deltas(events: list[Any], secrets: Collection[str]) -> list[Any]:
    """Hide the secrets that a stream splits over several events, as when the model repeats a key.

    The first delta of such a text gets all of it, and the others become empty.
    """
    if not secrets:
        return events
    texts = [_join(deltas) for deltas in _deltas_by_text(events)]
    hidden_texts = hide_secrets(texts, secrets)
    if hidden_texts == texts:
        return events

    copies: list[Any] = without_logprobs(events)
    for deltas, hidden in zip(_deltas_by_text(copies), hidden_texts, strict=True):
        if hidden != _join(deltas):
            for delta in deltas:
                delta.parent[delta.key] = hidden
                hidden = ""
    return copies


def replace_text(value: Any, replace: Callable[[str], str]) -> Any:
    """Copy a JSON value, with `replace` applied to each string and each key."""
    if isinstance(value, str):
        return replace(value)
    if isinstance(value, list | tuple):
        return [replace_text(element, replace) for element in value]
    if isinstance(value, dict):
        return {replace_text(key, replace): replace_text(field, replace) for key, field in value.items()}
    return value


def texts_in(value: Any) -> Iterator[str]:
    """Yield each string and each key of a JSON value."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple):
        for element in value:
            yield from texts_in(element)
    elif isinstance(value, dict):
        yield from texts_in(list(value.items()))


def without_logprobs(value: Any) -> Any:
    """Copy a JSON value that quotes a secret, and empty its `logprobs`. They would spell the secret token by token."""
    if isinstance(value, list | tuple):
        return [without_logprobs(element) for element in value]
    if not isinstance(value, dict):
        return value
    copy = {key: without_logprobs(field) for key, field in value.items()}
    match copy.get("logprobs"):
        case list():
            copy["logprobs"] = []
        case {"content": list()}:  # Chat Completions
            copy["logprobs"] = None
    return copy


def _deltas_by_text(events: list[Any]) -> list[list[_DeltaField]]:
    """Group a stream's deltas by the text that they add to."""
    texts: defaultdict[str, list[_DeltaField]] = defaultdict(list)
    for event in events:
        match event:
            case {"delta": str()}:
                text_id = f"{event.get('type')} {event.get('output_index')} {event.get('item_id')}"
                texts[text_id].append(_DeltaField(event, "delta"))
            case {"choices": list(choices)}:
                for text_id, delta in _chat_deltas(choices, "choices"):
                    texts[text_id].append(delta)
    return list(texts.values())


def _chat_deltas(value: Any, path: str) -> Iterator[tuple[str, _DeltaField]]:
    """Yield each string in a Chat chunk, with a path that is the same in every chunk that adds to its text."""
    if isinstance(value, list):
        for element in value:
            yield from _chat_deltas(element, path)
    elif isinstance(value, dict):
        for key, field in value.items():
            inner_path = f"{path}[{value.get('index')}].{key}"
            if isinstance(field, str):
                yield inner_path, _DeltaField(value, key)
            elif key != "logprobs":
                yield from _chat_deltas(field, inner_path)


def _join(deltas: list[_DeltaField]) -> str:
    return "".join(delta.parent[delta.key] for delta in deltas)


def without_dummy_keys(secrets: Iterable[str]) -> set[str]:
    """Leave out placeholder keys such as "none". Hiding those would change ordinary text."""
    return {secret for secret in secrets if not _DUMMY_KEY.fullmatch(secret)}


def encoded_forms_of(secret: str) -> set[str]:
    """Return a secret as it is, as a URL holds it, and as JSON inside a string holds it."""
    in_url = quote(secret, safe="", errors="replace")
    in_path = quote(secret, errors="replace")  # this keeps slashes
    forms = {secret, in_url, in_path}
    in_json = {secret}
    for _ in range(_MAX_JSON_LAYERS):
        in_json = {json.dumps(text)[1:-1] for text in in_json}
        in_json |= {text.replace("/", r"\/") for text in in_json}  # as PHP writes it
        if in_json == {secret}:
            break  # it has no character that JSON escapes, which is usual
        forms |= in_json
    return forms


def may_contain(value: Any, texts: Iterable[str]) -> bool:
    """Search a value in its serialized form, which is many times faster than walking a long history."""
    try:
        serialized = to_json(value)
        return any(to_json(text)[1:-1] in serialized for text in texts)
    except PydanticSerializationError:  # half of a surrogate pair, or an object that is not JSON
        return True


def _replacement(secret: re.Match[str]) -> str:
    """Hide a secret. An OpenAI key looks the same afterwards as it does after `hide_keys`."""
    if secret[0].startswith("sk-"):
        return f"sk-{HIDDEN}"
    return HIDDEN
