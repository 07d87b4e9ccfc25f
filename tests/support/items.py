"""Constructed items and responses, as plain dicts. In each builder, `fields` adds or replaces fields."""

USER = {"role": "user", "content": "Go."}
"""A user message."""
R = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
"""A reasoning item."""
P = {"type": "program", "id": "cm_1", "call_id": "call_p", "code": "text(1)", "fingerprint": "print"}
"""A program."""
PO = {"type": "program_output", "id": "cmo_1", "call_id": "call_p", "result": "1", "status": "completed"}
"""The program output that ends `P`."""
CALLER = {"type": "program", "caller_id": "call_p"}
"""The `caller` of a call that `P` makes."""


def call(number=1, name="f", arguments="{}", **fields):
    """Return a function call, whose ids end in `number`."""
    ids = {"id": f"fc_{number}", "call_id": f"call_{number}"}
    return {"type": "function_call", **ids, "name": name, "arguments": arguments, **fields}


def answer(number=1, output="{}", **fields):
    """Return the tool output for `call(number)`."""
    return {"type": "function_call_output", "call_id": f"call_{number}", "output": output, **fields}


def message(text="Done.", **fields):
    """Return a message from the assistant."""
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content, **fields}


def completion(calls=(), finish="stop", **fields):
    """Return a Chat Completions response. It calls the tools named in `calls`, or else has a final message."""
    assistant = {"role": "assistant", "content": "Done."}
    if calls:
        assistant["content"] = None
        assistant["tool_calls"] = [
            {"id": f"c{index}", "type": "function", "function": {"name": name, "arguments": "{}"}}
            for index, name in enumerate(calls)
        ]
    return {"id": "x", "choices": [{"index": 0, "message": assistant | fields, "finish_reason": finish}]}


def kinds(items):
    """Return the `type` of each item, or None where an item has none."""
    return [item.get("type") for item in items]
