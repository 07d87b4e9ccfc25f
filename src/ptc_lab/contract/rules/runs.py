"""Rules about how a whole run went. No single request shows them, so the checker's account of the run applies them."""

from ..rule import COPY_CALLER, REPLAY, Rule

started_over = Rule(
    id="started-over",
    passage="the-dropped-item#put-it-in-the-loop",
    mistake="A new program starts while the last has not ended, though the request holds it",
    reaction="This is what the API does when it has not been given the program.",
    grade="recorded",
    source="braintrustdata/lingua at bf50db60",
    repairs=(
        "If the request has no other fault, something between your client and the API drops items: record the traffic "
        "behind each gateway or proxy, and mend the one that does.",
        REPLAY,
        COPY_CALLER,
    ),
    effect="restart",
)

request_failed = Rule(
    id="request-failed",
    passage="check-your-stack#read-a-diagnosis",
    mistake="A request ends in some other error",
    reaction="The transcript itself shows it.",
    grade="recorded",
    source="Your own traffic",
    repairs=("Read the message. If it names an item type, a gateway on the way may not know program items.",),
    effect="failure",
)

response_incomplete = Rule(
    id="response-incomplete",
    passage="one-exchange#when-to-stop",
    mistake="A response is cut short, though its HTTP status is 200",
    reaction="Its status or finish_reason says so, or a call in it is unfinished or missing.",
    grade="recorded",
    source="Your own traffic",
    repairs=("Run none of its calls, and do not take its text for the answer. Raise the token limit, or ask again.",),
    effect="none",
)

program_incomplete = Rule(
    id="program-incomplete",
    passage="one-exchange#write-the-program-yourself",
    mistake="A program ends incomplete, and no later one makes up for it",
    reaction="The program_output has the status incomplete, and the model goes on without the result.",
    grade="documented",
    source="OpenAI's OpenAPI file",
    repairs=("Read the result for the cause. See that each tool is declared, and returns what the program expects.",),
    effect="none",
)

stopped_early = Rule(
    id="stopped-early",
    passage="one-exchange#when-to-stop",
    mistake="The conversation ends on an unanswered call, a waiting program or a bare program_output",
    reaction="Nothing: the API waits. The final message may come a response after the program_output.",
    grade="documented",
    source="OpenAI's guide",
    repairs=("Answer every call, and ask again until a response has a final message and no call.",),
    effect="none",
)

record_damaged = Rule(
    id="record-damaged",
    passage="check-your-stack#read-a-diagnosis",
    mistake="The record of an exchange is not whole: a cut stream, a missing body or a half-written line",
    reaction="None: the fault is in the file. The other exchanges were checked.",
    grade="recorded",
    source="Your own traffic",
    repairs=("Record the run again to have this exchange checked too.",),
    effect="none",
)
