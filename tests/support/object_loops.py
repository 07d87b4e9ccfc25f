"""Two agent loops in other styles than the lessons': on the `openai` package's objects, and on this library's."""

SDK_OBJECT_LOOP = """\
import json

TASK = "order"

def agent(client, question, tools, functions):
    history = [{"role": "user", "content": question}]
    for _ in range(10):
        response = client.responses.create(
            model=MODEL,
            input=history,
            tools=tools,
            store=False,
        )
        # 1. Every item goes back, as it came.
        history += [item.to_dict() for item in response.output]
        calls = [item for item in response.output if item.type == "function_call"]
        for call in calls:
            value = functions[call.name](**json.loads(call.arguments))
            answer = {"type": "function_call_output", "call_id": call.call_id}
            answer["output"] = json.dumps(value)
            # 2. The answer repeats the call's caller.
            if call.caller:
                answer["caller"] = call.caller.to_dict()
            history.append(answer)
        # 3. Only a message ends the run.
        if response.output_text and not calls:
            return response.output_text"""

LIBRARY_OBJECT_LOOP = """\
from ptc_lab import parse_output, to_input

def agent(client, tools):
    history = [{"role": "user", "content": "How many bolts are left?"}]
    for _ in range(10):
        response = client.responses.create(model=MODEL, input=history, tools=tools)
        items = parse_output(response)
        calls = [item for item in items if item.type == "function_call"]
        answers = [call.result({"units": 12}) for call in calls]
        history += to_input(items + answers)
        if not calls:
            return response.output_text"""
