"""Runs in the OpenHands environment. Reads `output` lists as JSON, and prints what the real SDK would send."""

import json
import sys

from litellm.types.llms.openai import ResponsesAPIResponse
from openhands.sdk import Action, Message, TextContent, ToolDefinition


class PartAction(Action):
    sku: str


class GetStockTool(ToolDefinition):
    @classmethod
    def create(cls):
        return [cls(description="Units of a part on the shelf.", action_type=PartAction)]


def replay(output):
    response = ResponsesAPIResponse(id="resp_1", created_at=0, output=output)
    message = Message.from_llm_responses_output(response.output)
    answers = [
        Message(role="tool", tool_call_id=call.id, name=call.name, content=[TextContent(text="done")])
        for call in message.tool_calls or ()
    ]
    return [item for each in (message, *answers) for item in each.to_responses_dict(vision_enabled=False)]


replays = [replay(output) for output in json.load(sys.stdin)]
print(json.dumps({"replays": replays, "tool": GetStockTool.create()[0].to_responses_tool()}))
