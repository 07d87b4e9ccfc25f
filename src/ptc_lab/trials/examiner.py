"""The stand-in for one case. It keeps the traffic, and withholds a program that would repeat the agent's work."""

import threading

from ..checker import check
from ..standin import Scenario
from ..standin.api import Reply, StandIn, refused
from ..standin.refusals import ours
from ..standin.runtime import Runtime
from ..transcript import Exchange
from ..wire.values import Json

MAX_PROGRAMS = 10


def sent(kind: str, *exchanges: Exchange) -> list[Json]:
    """The items of one type in the responses."""
    return [item for each in exchanges for item in (each["response"] or {}).get("output", ()) if item["type"] == kind]


class Examiner(StandIn):
    def __init__(self, scenario: Scenario, runtime: Runtime) -> None:
        self.exchanges: list[Exchange] = []
        super().__init__(scenario, runtime, record=self.exchanges.append)
        self.routes: list[str] = []
        """Each method and path that was asked for, served or not."""
        self.stopped = threading.Event()
        """Set at a restart. The last exchange holds the program, which the agent never got."""
        self.lock = threading.Lock()

    def handle(self, method: str, path: str, body: bytes) -> Reply:
        with self.lock:
            if not self.stopped.is_set():
                self.routes.append(f"{method} {path}")
                before = len(self.exchanges)
                reply = super().handle(method, path, body)
                if not (sent("program", *self.exchanges[before:]) and self._starts_over()):
                    return reply
                self.stopped.set()
            return refused(ours("the program started over, so the test stops here, before a call can repeat"))

    def _starts_over(self) -> bool:
        *earlier, last = self.exchanges
        if check(self.exchanges).restarts or len(sent("program", *earlier)) >= MAX_PROGRAMS:
            return True
        # The checker cannot tell a task sent again from a new run of the agent. Within one case there is no new run.
        ended = {item["call_id"] for item in sent("program_output", *earlier)}
        same = (each for each in earlier if each["request"] == last["request"])
        return any(item["call_id"] not in ended for item in sent("program", *same))
