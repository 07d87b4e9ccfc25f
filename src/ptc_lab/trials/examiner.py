"""The stand-in for one case. It keeps the traffic, and withholds a program that would repeat the agent's work."""

import threading

from starlette.types import Message, Receive, Scope, Send

from ..checker import check
from ..standin import Scenario
from ..standin.api import Reply, StandIn, refused
from ..standin.refusals import ours
from ..standin.runtime import Runtime
from ..standin.server import application
from ..transcript import Exchange
from ..wire.values import Json, loads

MAX_PROGRAMS = 10


def sent(kind: str, *exchanges: Exchange) -> list[Json]:
    """The items of one type in the responses."""
    return [item for each in exchanges for item in (each["response"] or {}).get("output", ()) if item["type"] == kind]


class Examiner(StandIn):
    def __init__(self, scenario: Scenario, runtime: Runtime) -> None:
        self.exchanges: list[Exchange] = []
        super().__init__(scenario, runtime, record=self.exchanges.append)
        self.turned_away = ""
        """The last request that got an error, and why. Some get it before they become an exchange."""
        self.stopped = threading.Event()
        """Set at a restart. The last exchange holds the program, which the agent never got."""
        self.why_stopped = ""
        self.lock = threading.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        status = 200

        async def watch(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            if status != 200 and message.get("body"):
                why = loads(message["body"].decode())["error"]["message"]
                self.turned_away = f"{scope['method']} {scope['path'][:200]} got a {status}: {why[:300]}"
            await send(message)

        await application(self)(scope, receive, watch)

    def handle(self, method: str, path: str, body: bytes) -> Reply:
        with self.lock:
            if not self.why_stopped:
                before = len(self.exchanges)
                reply = super().handle(method, path, body)
                if not sent("program", *self.exchanges[before:]) or not (cause := self._restart()):
                    return reply
                self.why_stopped = f"{cause}, so the test stopped the agent before a call could repeat"
                self.stopped.set()
            return refused(ours(self.why_stopped))

    def _restart(self) -> str | None:
        """Why the program in the last exchange is not that of a new user turn."""
        *earlier, last = self.exchanges
        programs = {item["call_id"] for item in sent("program", *earlier)}
        waiting = programs - {item["call_id"] for item in sent("program_output", *earlier)}
        if waiting or check(self.exchanges).restarts:
            return "the program started over"
        if any(each["request"] == last["request"] and sent("program", each) for each in earlier):
            return "the same task was sent again"
        return f"more than {MAX_PROGRAMS} tasks were sent" if len(programs) >= MAX_PROGRAMS else None
