"""A run between two steps. Users store it, so the format lasts: a change needs a new version and a migration."""

import json
import re
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from ..transcript.secrets import clean_body
from ..wire.errors import ParseError, explain
from ..wire.values import Json
from .endpoints import Home
from .results import Need, Usage

VERSION = 1
_KIND = "ptc-lab run"
_SECRET = re.compile(r"(api|access|private).?key|secret|password|credential|authorization|headers|(^|[_-])token$", re.I)


class State(BaseModel):
    kind: Literal["ptc-lab run"] = "ptc-lab run"
    version: int = VERSION
    options: Json
    fields: Json
    """What each request holds, beside the conversation and the tools."""
    had_tools: bool
    home: Home | None = None
    history: list[Json]
    held: int = 0
    """How much of the history the server holds."""
    asked: list[Json] = []
    """The items of the last response that await the client. The next three go by a place in this list."""
    answers: dict[int, Json] = {}
    waiting: dict[int, Need] = {}
    approved: set[int] = set()
    programs: list[str] = []
    """Those that have not ended."""
    text: str | None = None
    turns: int = 0
    resumes: int = 0
    restarts: int = 0
    usage: Usage = Usage()

    def dumps(self) -> str:
        """Without credentials: tools and headers are never in it, and what the rest could hold is removed."""
        safe = {
            "options": _without_secrets(clean_body(self.options)),
            "fields": clean_body(self.fields),
            "history": clean_body({"input": self.history})["input"],
            "answers": {at: clean_body(item) for at, item in self.answers.items()},
        }
        return json.dumps(dict(self) | safe, default=to_jsonable_python, separators=(",", ":"))

    @staticmethod
    def loads(text: str | bytes) -> "State":
        if not isinstance(text, str | bytes):
            why = "That run has ended" if text is None else f"This is a {type(text).__name__}"
            raise ParseError(f"state: expected the string in result.state. {why}")
        try:
            saved = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
        except (ValueError, RecursionError) as error:
            raise ParseError(f"state: this is not whole JSON ({error})") from None
        if not isinstance(saved, dict) or saved.get("kind") != _KIND:
            raise ParseError("state: this is not the state of a run. Pass result.state as it is")
        if saved.get("version") != VERSION:
            raise ParseError(f"state: it has version {saved.get('version')}, and this ptc-lab reads {VERSION}. Upgrade")
        try:
            state = State.model_validate(saved)
        except ValidationError as error:
            raise ParseError(explain(error, "state")) from None
        if not {*state.answers, *state.waiting, *state.approved} <= set(range(len(state.asked))):
            raise ParseError("state.asked: an item is missing")
        return state


def _without_secrets(value: Any) -> Any:
    """`extra_body` is where gateways take credentials, under names of their own."""
    if isinstance(value, dict):
        kept = ((key, each) for key, each in value.items() if not _SECRET.search(str(key)))
        return {key: each if key in ("schema", "parameters") else _without_secrets(each) for key, each in kept}
    return [_without_secrets(each) for each in value] if isinstance(value, list) else value
