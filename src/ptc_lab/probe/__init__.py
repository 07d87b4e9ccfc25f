"""Check PTC Lab's assumptions against an endpoint that the user names. This is the code of `ptc-lab probe`.

A probe is one request, together with the reaction that PTC Lab expects. Most probes make one mistake on purpose.

1. An opening request from `setups.py` gets the model to write a program, which pauses at a tool call.
2. `paused_run.py` builds the correct next request, and `mistakes.py` changes one thing in it.
3. `endpoint.py` sends it, and `outcomes.py` describes what happened.

`catalog.py` lists the probes, `session.py` runs them, and `terminal.py` formats the results.
"""

from .catalog import PROBES, UNPROBED
from .endpoint import ProbedEndpoint
from .session import MAX_REQUESTS, ProbeSession
from .setups import PROGRAM

__all__ = ["MAX_REQUESTS", "PROBES", "PROGRAM", "UNPROBED", "ProbeSession", "ProbedEndpoint"]
