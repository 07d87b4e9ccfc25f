"""The repair: it makes PTC work for an agent whose parser drops programs, without changing that agent.

It sits between the agent and the API, which this package calls the endpoint. For example:

    the endpoint answers    [program, function_call]
    the agent sends back    [function_call, function_call_output]
    the repair forwards     [program, function_call, function_call_output]

It keeps five rules:

1. It restores only programs.
2. It adds only what this conversation was sent. If two different responses fit equally well, it uses neither.
3. It repairs the same request in the same way, however often it is sent and whatever became of the reply.
4. It never changes what a tool's result means.
5. If it is unsure, it does not guess. If it cannot restore a program with certainty, it sends a finished turn as the
   agent wrote it. If that program is still waiting, it refuses the request.

The words that its modules use:

    record       What the repair stores of one response.
    note         A record with no content. It only says that some calls were direct calls, and not a program's.
    step         A record, together with the places where a request's history shows it.
    run          The steps of one program in order, from the response that starts it.
    ending       The response that holds a program's `program_output`, and usually the final message.
    prefix hash  A hash of all that the agent wrote before some point: instructions, messages and tool outputs.

`session.py` follows one request to the endpoint and back. For the request it uses, in this order, `history.py`,
`enable_ptc.py`, `matching.py`, `endings.py`, `plan.py`, `restore.py` and `json_results.py`. For the response it uses
`restarts.py`, `abandoned.py` and `records.py`. Nothing in this package sends a request: `ptc_lab.http.repair` does.
"""

from .errors import RepairError
from .session import Repair, RepairSession
from .stream import StreamRewriter

__all__ = ["Repair", "RepairError", "RepairSession", "StreamRewriter"]
