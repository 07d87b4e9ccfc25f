"""What the report tells the user to do about each kind of failure."""

from collections.abc import Sequence

from .tool_results import Conversion
from .verdict import CaseOutcome

BY_OUTCOME: dict[CaseOutcome, str] = {
    "no-connection": (
        "Make the agent use the base URL that the test gives it. A command finds it in the environment variable "
        "OPENAI_BASE_URL. If your agent sets its own base URL, in code or from a .env file, it has just called that "
        "API and not the test's."
    ),
    "chat-completions": (
        "Switch the agent to the Responses API (client.responses.create in the openai package). The repair cannot do "
        "that for you."
    ),
    "tool-missing": (
        "In --call (in Python, calls=), name a tool that the agent has. Write a tool in a namespace as "
        "NAMESPACE__NAME. The test's model makes no handoff, so if the tool is a later agent's, start at that agent."
    ),
    "bad-call": "Correct the arguments in --call (in Python, calls=). The test did not give this call to the agent.",
    "no-answer": "Write the model's final message yourself, and pass it with --answer TEXT (in Python, answer=).",
    "no-socket": "Leave out --case reconnect (in Python, cases=). An agent that uses HTTP has no socket to lose.",
    "hung": (
        "If the agent is only slow, raise --timeout (in Python, timeout=). The agent must do its task and then exit "
        "by itself. To test a server, give a script that starts it, sends it one task and then exits."
    ),
    "unfinished": (
        "Keep sending requests until a response has a final message and no tool call. Do not stop at a response that "
        "has only a program_output item: the final message comes in the next one."
    ),
    "repeated": (
        "Run each call once, and send its output unchanged in every request until the program ends. The repair cannot "
        "stop a tool from running twice."
    ),
}
"""The advice for a failure that brings none of its own, and for which the checker has no finding."""

REJECTED_ANSWER = (
    "The agent may have rejected the test's final message, for example because it expects JSON or a call to an output "
    """tool. If so, give a message that it accepts, such as --answer '{"text": "x"}' (in Python, answer=)."""
)
EMPTY_STANDARD_INPUT = (
    "The agent read its standard input, which is empty in the test. If it asks for approval there, test a command "
    "such as: sh -c 'yes | python my_agent.py'"
)
SERVER = (
    "If the command is a server, test a script that starts it, sends it one task and then exits, such as: "
    "sh -c 'python server.py & sleep 5; curl --fail http://127.0.0.1:8000/ask'. The test stops the server after each "
    "case. If the agent is only slow to start, raise --timeout (in Python, timeout=)."
)
ITERATION_LIMIT = (
    "Each time a program pauses for a tool, the agent sends one more request, and most frameworks count each request "
    "as an iteration. Raise the limit (such as max_turns, max_iterations, request_limit or recursion_limit), or do "
    "not count the requests that only resume a program."
)
CHANGED_OUTPUT = (
    "If the tool ran again, run each call only once: the repair cannot stop a second run. If the agent shortens or "
    "masks old outputs, leave a program's outputs unchanged until it ends. The repair handles that second case by "
    "sending the first output, but this test cannot tell the two cases apart, so it fails both."
)
EARLY_STOP = f"{BY_OUTCOME['unfinished']} If the agent has an iteration limit, raise it: each pause takes a request."
SAME_REQUEST_UNTIL_ANSWER = (
    "After a response that has only a program_output item, send the history again with the same model, instructions "
    "and tools, and no new message. The final message comes in the next response."
)
COMPARE_WITH_CASE_ONE = (
    "Test again with --case one added (in Python, cases=). That case shows how many turns the agent has, so the test "
    "can then see whether one of them is missing here."
)
EDITED_FINISHED_TURN = (
    "The repair did not recognize a finished turn, so it sent that turn without its program. That happens if the agent "
    "edits the turn's final message or a tool result. The turn's calls then look like direct calls. The stand-in "
    "accepts that, and we assume that the real API does."
)
KEEP_USER_MESSAGES = "Keep the user messages that a turn began with in every request, until its final message."
LOST_ENDING = "Add the items of every response to the history, also of the one that holds the final message."
WENT_BACK = (
    "Save each tool output before you send it, and go on from the latest saved state. If a job can be delivered twice, "
    "keep each call's result under its call_id, and send that in place of running the tool again."
)
TOOL_CHOICE = 'Leave tool_choice out of the request, or set it to "auto". The repair does not change tool_choice.'
SAME_QUESTION = (
    "If these are different users, give each one a different question or a safety_identifier of their own. If not, "
    "continue the conversation, and do not send the task again. If your own code retries requests, turn that off for "
    "the test, which can recognize only the retries of the openai client."
)
NO_NEW_MESSAGE = (
    "End the loop when a response has a final message and no tool call. Send another request only when there is a new "
    "user message."
)
RECONNECT = (
    "A socket can close at any time. When it does, open a new one. If you get the error previous_response_not_found, "
    "send the whole history without previous_response_id. Include the tool outputs that you already have, and do not "
    "run their tools again."
)
REPLAY = (
    "While the socket is open, the server remembers the items that your parser drops. After it closes, the agent must "
    "send them. Keep every item of each response, and each tool output with its caller. On a new socket, send them all "
    "back unchanged."
)
INSTEAD_OF_REPAIR = (
    "The repair works only over HTTP, and your agent uses a WebSocket. Either make the agent keep every item and send "
    "it back unchanged, or switch the agent to HTTP and test it again with the repair."
)
FELL_BACK_TO_HTTP = (
    "The agent asked for a WebSocket, which the repair refused, and then it used HTTP. Only its HTTP requests were "
    "tested."
)

_RETURN_JSON = (
    "Make the tool return complete JSON text: json.dumps(value), model_dump_json() for a pydantic model, or the "
    "equivalent in your language."
)
_CONVERSION: dict[Conversion, str] = {
    "always": "Or let the repair convert this result: test again with --repair (in Python, repair=True).",
    "with-schema": (
        "Or let the repair convert this result, for which it needs the result's JSON Schema: test again with "
        "--repair --programmatic NAME=SCHEMA.json (in Python, repair=True and programmatic={NAME: schema})."
    ),
    "never": "The repair cannot convert this result, even with a schema.",
}


def enable_ptc(tool_names: Sequence[str], *, needs_hosted_tool: bool) -> str:
    """Return how to turn PTC on in one's own code. `tool_names` are the tools that programs may not call yet."""
    changes = []
    if needs_hosted_tool:
        changes.append('add {"type": "programmatic_tool_calling"} to the tools of every request')
    if tool_names:
        changes.append(
            f'add "allowed_callers": ["direct", "programmatic"] to the definition of {", ".join(tool_names)}'
        )
    return f"If you can change the agent's requests, {', and '.join(changes)}. Then run this test again."


def unparsable_result(conversion: Conversion, *, on_socket: bool) -> str:
    """Return how to fix a tool result that is not JSON, and whether the repair can convert it."""
    if on_socket:
        return f"{_RETURN_JSON} The repair cannot convert it, because it works only over HTTP."
    return f"{_RETURN_JSON} {_CONVERSION[conversion]}"


def removed_azure_variables(names: Sequence[str]) -> str:
    """Return how to test an agent that crashed because it needs these environment variables."""
    return (
        f"The test removes {' and '.join(names)} from the environment, so that no request reaches Azure. Point the "
        "agent's Azure client at the test, with a dummy key, by testing a command such as: "
        "sh -c 'AZURE_OPENAI_ENDPOINT=$OPENAI_BASE_URL AZURE_OPENAI_API_KEY=dummy python my_agent.py'"
    )
