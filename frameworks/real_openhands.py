"""Print what the real OpenHands SDK would send to the API. `parity.py` runs this in that SDK's environment.

Standard input is a JSON list of response outputs. This prints one line of JSON: `replays` has the input items that
follow each output, and `tool` has the definition of one tool.
"""

import json
import sys
from typing import Any, Self

from litellm.types.llms.openai import ResponsesAPIResponse
from openhands.sdk import Action, Message, TextContent, ToolDefinition

Json = dict[str, Any]


class StockArguments(Action):
    """The arguments of get_stock."""

    sku: str


class GetStockTool(ToolDefinition):
    """The tool get_stock. OpenHands derives that name from the name of this class."""

    @classmethod
    def create(cls) -> list[Self]:
        """Return the tool in a list, as OpenHands expects."""
        return [cls(description="Units of a part on the shelf.", action_type=StockArguments)]


def replay(output: list[Json]) -> list[Json]:
    """Return the input items that OpenHands sends after a response, if each tool returns "done"."""
    response = ResponsesAPIResponse(id="resp_1", created_at=0, output=output)
    assistant_message = Message.from_llm_responses_output(response.output)
    messages = [assistant_message]
    for call in assistant_message.tool_calls or ():
        messages.append(Message(role="tool", tool_call_id=call.id, name=call.name, content=[TextContent(text="done")]))

    items = []
    for message in messages:
        items += message.to_responses_dict(vision_enabled=False)
    return items


def main() -> None:
    """Read the outputs, and print the replays and the tool."""
    replays = [replay(output) for output in json.load(sys.stdin)]
    (tool,) = GetStockTool.create()
    print(json.dumps({"replays": replays, "tool": tool.to_responses_tool()}))


if __name__ == "__main__":
    main()
