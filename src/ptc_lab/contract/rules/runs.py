"""Rules about how a whole run went.

No single request shows these problems, so the rules have no detector. The checker finds them, and takes their texts
from here.
"""

from ..rule import Rule
from .common import COPY_CALLER, REPLAY_EVERY_ITEM

started_over = Rule(
    id="started-over",
    mistake="A new program starts before the last one has ended, although the request includes that program",
    reaction="The model starts over like this when the API has not received the waiting program.",
    grade="recorded",
    source="braintrustdata/lingua at bf50db60",
    fixes=(
        "If the request has no other problem, a gateway or proxy between your client and the API drops items. Record "
        "the traffic after each one to find out which, and fix it there.",
        REPLAY_EVERY_ITEM,
        COPY_CALLER,
    ),
    lesson_section="the-dropped-item#put-it-in-the-loop",
    effect="restart",
)

request_failed = Rule(
    id="request-failed",
    mistake="A request fails with an error that no other rule explains",
    reaction="The endpoint or the repair gave an error, or no reply came (the status 599). Your recording shows which.",
    grade="recorded",
    source="Your own traffic",
    fixes=(
        "Read the error message. A 401 is about your key or token, and not about PTC. After a 429 or a 5xx, send the "
        "request again later. After a 599, check the base URL, the network and your timeout. If the message names "
        "an item type, a gateway between your client and the API may not support program items.",
    ),
    lesson_section="check-your-stack#read-a-diagnosis",
    effect="failure",
)

response_incomplete = Rule(
    id="response-incomplete",
    mistake="A response is cut short, although its HTTP status is 200",
    reaction="The response ended early. Its status or finish_reason says so, or one of its calls is unfinished or "
    "missing.",
    grade="recorded",
    source="Your own traffic",
    fixes=(
        "Do not run the calls of such a response, and do not use its text as the final answer. Raise the limit on "
        "output tokens, or send the request again.",
    ),
    lesson_section="one-exchange#when-to-stop",
    effect="none",
)

program_incomplete = Rule(
    id="program-incomplete",
    mistake="A program ends with the status incomplete, and no later program completes",
    reaction="The API sends a program_output item with the status incomplete. The model continues without the "
    "program's result.",
    grade="documented",
    source="OpenAI's OpenAPI file",
    fixes=(
        "Look for the cause in the result field of the program_output item. Check that the request declares each tool "
        "that the program calls, and that each tool returns what the program expects.",
    ),
    lesson_section="one-exchange#write-the-program-yourself",
    effect="none",
)

stopped_early = Rule(
    id="stopped-early",
    mistake="The client stops at an unanswered call, a waiting program, or a program_output with no final message",
    reaction="The API does nothing until the next request. The final message may come one response later than the "
    "program_output item.",
    grade="documented",
    source="OpenAI's guide",
    fixes=("Answer every call, and keep sending requests until a response has a final message and no call.",),
    lesson_section="one-exchange#when-to-stop",
    effect="none",
)

record_damaged = Rule(
    id="record-damaged",
    mistake="Part of the recording is damaged: a stream is cut off, a body is missing, or a line is half written",
    reaction="The reply was cut off, or the file is damaged. The other requests and responses were checked.",
    grade="recorded",
    source="Your own traffic",
    fixes=("Record the run again, so that this request and its response can be checked too.",),
    lesson_section="check-your-stack#read-a-diagnosis",
    effect="none",
)
