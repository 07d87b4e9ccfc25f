"""The agent loop: send a request, run the calls in its response, and repeat until the model gives its final message.

`drivers.py` has `run` and `resume`. They get a conversation from `starting.py`, and carry out its steps.
`conversation.py` decides what happens next, and does no I/O. `requests.py` sends a request, `dispatch.py` checks each
call against its tool, and `tool_runner.py` runs the calls. All that a run needs to go on after a pause or a failure is
in one `State` (`state.py`). `journal.py` makes sure that resuming a state twice runs no call twice.

With `transport="websocket"`, `socket_requests.py` sends the requests, and `socket_recovery.py` decides when to replay.
"""

from .drivers import aresume, arun, resume, run
from .endpoints import Endpoint
from .results import Failure, Pending, Result, Usage
from .tool_runner import current_call

__all__ = ["Endpoint", "Failure", "Pending", "Result", "Usage", "aresume", "arun", "current_call", "resume", "run"]
