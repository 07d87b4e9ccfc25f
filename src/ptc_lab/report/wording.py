"""The texts that both the terminal and the HTML reports show. In them, backticks mark code."""

import json
from collections.abc import Sequence
from typing import NamedTuple

ABOUT_THE_PARSERS = (
    "OpenHands is an agent SDK. Its parser here is PTC Lab's imitation of openhands-sdk 1.58.2. "
    "The fixed parser is `ptc_lab.parse_output`."
)

LOSS_SYMBOLS = {"error": "✕", "warning": "△", "whole": "✓"}
LOSS_LEGEND = (
    "✓ means that `ptc-lab check` reports no loss. △ is a loss that it warns about. ✕ is one that it calls an error."
)


class AdviceParagraph(NamedTuple):
    """A paragraph of advice. `code` follows it on a line of its own, so that it can be copied."""

    text: str
    code: str = ""


def repair_advice(tool_names: Sequence[str] = ()) -> list[AdviceParagraph]:
    """Return the instructions for turning on the repair.

    `tool_names` are the tools that programs may call. If they are not known, the commands show a placeholder.
    """
    placeholders = "Replace `URL` with the base URL that the agent uses now, such as `https://api.openai.com/v1`."
    if not tool_names:
        tool_names = ["NAME"]
        placeholders += " Replace `NAME` with the name of a tool that programs may call. Give one for each such tool."
    options = " ".join(f"--programmatic {name}" for name in tool_names)
    return [
        AdviceParagraph(
            "If you cannot change the agent's loop, PTC Lab can repair its requests on their way to the API. In "
            "Python, give the agent's OpenAI client this argument (use `async_repairing` for an async client):",
            f"http_client=ptc_lab.repairing(programmatic={json.dumps(list(tool_names))})",
        ),
        AdviceParagraph(
            "Or, in any language, start this proxy, and give the agent the address that it prints as its base URL:",
            f"ptc-lab proxy --upstream URL {options}",
        ),
        AdviceParagraph(placeholders),
        AdviceParagraph(
            "If the agent restarts or runs in several processes, also give the repair a SQLite file or a Redis URL, "
            "with `state=` or `--state`."
        ),
    ]
