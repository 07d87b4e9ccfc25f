"""The repair: it makes PTC work for an agent whose parser drops programs, without changing that agent.

It sits between the agent (the "client") and the API (the "endpoint"). It remembers each response that holds a part of
a program. When a later request lacks some of it, the repair puts that back. It keeps five rules:

1. It touches only programs. Any other history passes unchanged.
2. It adds only what this conversation was sent. If two different responses fit, it uses neither.
3. It repairs the same request in the same way, however often it is sent and whatever became of the reply.
4. It never changes what a tool's result means.
5. It never makes things worse. Where it cannot be sure, it refuses and says why.

Start reading at `session.py`, which follows one request from the client to the endpoint and back. Nothing in this
package sends a request: `ptc_lab.http.repair` does that.
"""

from .errors import RepairError
from .session import Repair, RepairSession
from .stream import StreamRewriter

__all__ = ["Repair", "RepairError", "RepairSession", "StreamRewriter"]
