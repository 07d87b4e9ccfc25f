"""How an item in a request is recognized as one that the endpoint sent."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise

from ..wire.json_values import Json, loads
from ..wire.kinds import PROGRAM_ITEM_TYPES, answered_call_id, is_assistant_message, pending_call_id, text_of
from .encoding import digest

_WORDS = re.compile(r"(?:[A-Z]?[a-z]++)++\d{0,3}")
# Thai, Japanese and Chinese put no spaces between words, so there each character counts as a word.
_UNSPACED_SCRIPTS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD_OF_TEXT = re.compile(rf"[{_UNSPACED_SCRIPTS}]|[^\W{_UNSPACED_SCRIPTS}]+")
_STAND_IN_CALL_ID = re.compile(r"call_s[0-9a-f]{23}")
_SORTED_JSON = json.JSONEncoder(sort_keys=True, default=str)
_MIN_RANDOM_LENGTH = 20
_MIN_RANDOM_VARIETY = 9

Trait = tuple[str, str]
"""Something by which an item can be recognized, such as ("id", "rs_123")."""


@lru_cache(maxsize=4096)  # every request of a conversation asks about the same ids again
def looks_random(identifier: str) -> bool:
    """Tell whether an id is long and varied enough that no other conversation will have it.

    OpenAI's ids are. Some gateways count instead, and give every conversation a `call_0` or a `functions.pay:0`. Others
    use the tool's name, such as `getWeatherForecastByCity`.
    """
    last_part = identifier.rpartition("_")[2].replace("-", "")
    if len(last_part) < _MIN_RANDOM_LENGTH or not last_part.isalnum() or _WORDS.fullmatch(last_part):
        return False
    if len(set(last_part)) >= _MIN_RANDOM_VARIETY:
        return True
    # The stand-in's ids have 11 random hex digits among many zeros, so about one in a hundred has little variety.
    return _STAND_IN_CALL_ID.fullmatch(identifier) is not None


def name_and_arguments(call: Json) -> str:
    """Return what a call asks for as one text, which is the same for two calls that repeat each other."""
    arguments = call.get("arguments", call.get("input"))
    if call.get("type") == "function_call" and isinstance(arguments, str):
        # Many agents parse the arguments and write them again, with other spacing and in another key order.
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments.strip() or "{}", parse_float=_parse_number)
    return _SORTED_JSON.encode([call.get("name"), arguments])


def _parse_number(text: str) -> object:
    """Read 40.0 as 40. An agent writes one for the other if its tool takes a float, or if it runs on JavaScript."""
    whole, _, fraction = text.partition(".")
    is_whole_number = set(fraction) == {"0"}
    return loads(whole if is_whole_number else text)


def is_same_call(one: Json, other: Json) -> bool:
    """Tell whether two calls agree in their id, name and arguments."""
    return pending_call_id(one) == pending_call_id(other) and same_name_and_arguments(one, other)


def same_name_and_arguments(one: Json, other: Json) -> bool:
    """Tell whether two calls agree in their name and arguments."""
    if one.get("name") != other.get("name"):
        return False
    if one.get("arguments") == other.get("arguments") and one.get("input") == other.get("input"):
        return True
    return name_and_arguments(one) == name_and_arguments(other)


def digest_of_output(tool_output: Json) -> str:
    """Hash what a tool output says, and which call it answers."""
    return digest(answered_call_id(tool_output), tool_output.get("output"), tool_output.get("approve"))


def digest_of_outputs(tool_outputs: Iterable[Json]) -> str:
    """Hash some tool outputs, whatever their order."""
    return digest(sorted(digest_of_output(item) for item in tool_outputs))


def traits_of(item: Json) -> list[Trait]:
    """List what an agent may have kept of an item, the most telling first."""
    traits: list[Trait] = []
    if item.get("id"):
        traits.append(("id", item["id"]))
    if call_id := pending_call_id(item):
        traits.append(("call", call_id))
    elif item.get("call_id"):
        traits.append((str(item.get("type")), item["call_id"]))
    if isinstance(item.get("encrypted_content"), str):
        traits.append(("encrypted_content", item["encrypted_content"]))
    if is_assistant_message(item) and (text := text_without_spacing([item])):
        traits.append(("text", text))
    return traits


def is_unique(trait: Trait) -> bool:
    """Tell whether only one response can have a trait. Many can say "On it.", or have a `call_0`."""
    name, value = trait
    return name == "encrypted_content" or (name != "text" and looks_random(value))


def traits_of_all(items: Iterable[Json]) -> set[Trait]:
    """Collect the traits of some items. An agent may join messages into one, so their joined text counts too."""
    traits: set[Trait] = set()
    messages: list[Json] = []
    for item in items:
        traits.update(traits_of(item))
        if is_assistant_message(item):
            messages.append(item)
    if joined_text := text_without_spacing(messages):
        traits.add(("text", joined_text))
    return traits


def main_id(item: Json) -> str | None:
    """Return the id that an agent is least likely to drop from a call or a program item, or None for other items."""
    if item.get("type") in PROGRAM_ITEM_TYPES:
        return item.get("call_id")
    return pending_call_id(item)


def text_without_spacing(messages: Iterable[Json]) -> str:
    """Return what some messages say, in a form that is the same however an agent split or joined them."""
    words: list[str] = []
    for message in messages:
        words += text_of(message.get("content")).split()
    return "".join(words)


def has_only_empty_messages(items: Iterable[Json]) -> bool:
    """Tell whether some items include a message from the assistant, but no such message has any text."""
    messages = [item for item in items if is_assistant_message(item)]
    return bool(messages) and not text_without_spacing(messages)


def say_much_the_same(items: list[Json], other_items: list[Json]) -> bool:
    """Tell whether the assistant's messages in one list look like an edited copy of those in another.

    Sharing most words of the shorter text is not enough: a long answer may hold every word of an agent's own apology.
    """
    words, other_words = _words_of(items), _words_of(other_items)
    # An agent may write a structured answer in another format. That keeps most words of both texts.
    if len(set(words) & set(other_words)) > max(len(set(words)), len(set(other_words))) / 2:
        return True
    if 1 in (len(words), len(other_words)):
        return words[-1:] == other_words[-1:]  # one word has no order to compare, as in "Done." and "Bot: Done."
    # It may add its name, or cut the text short. That keeps the shorter text's words in their order.
    pairs, other_pairs = set(pairwise(words)), set(pairwise(other_words))
    return len(pairs & other_pairs) > min(len(pairs), len(other_pairs)) / 2


def _words_of(items: list[Json]) -> list[str]:
    texts = [text_of(item.get("content")) for item in items if is_assistant_message(item)]
    return _WORD_OF_TEXT.findall(" ".join(texts).lower())
