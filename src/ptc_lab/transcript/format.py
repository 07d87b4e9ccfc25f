"""A transcript is JSON Lines, one exchange a line, bodies only. Users store these, so the format lasts."""

import json
import os
import re
import threading
from pathlib import Path
from typing import Any

from ..wire.sdk import without
from ..wire.values import Json

_KEY = re.compile(r"\bsk-[\w*-]{8,}")
_APPENDING = threading.Lock()


class Transcript(list[Json]):
    """Exchanges: `request`, `response`, `status` where it is not 200, `events` where the response was streamed."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Append to a file, so that nothing already in it is lost."""
        append(path, *self)


def exchange(request: Any, response: Any, status: int = 200, events: list[Json] | None = None) -> Json:
    """One line of a transcript, without the credentials that bodies can hold."""
    if status != 200:  # a gateway may quote the key that it refuses
        response = json.loads(hide_keys(json.dumps(response)))
    line = {"request": _without_secrets(request), "response": _without_secrets(response)}
    if status != 200:
        line["status"] = status
    if events is not None:
        line["events"] = [_without_secrets(event) for event in events]
    return line


def hide_keys(text: str) -> str:
    return _KEY.sub("sk-[hidden]", text)


def _without_secrets(body: Any) -> Any:
    """An MCP tool's definition carries its server's token and headers, and responses echo the tools."""
    if not isinstance(body, dict):
        return body
    if "response" in body:
        return {**body, "response": _without_secrets(body["response"])}
    body = without(body, "api_key", "headers", "extra_headers")
    if isinstance(tools := body.get("tools"), list):
        body["tools"] = [
            without(each, "authorization", "headers") if isinstance(each, dict) else each for each in tools
        ]
    return body


def append(path: str | os.PathLike[str], *exchanges: Json) -> None:
    lines = "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in exchanges)
    with _APPENDING, Path(path).open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        gap = b"" if file.read(1) in (b"", b"\n") else b"\n"  # an editor may have trimmed the last newline
        file.write(gap + lines.encode())
