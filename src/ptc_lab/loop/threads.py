"""Where tools run. All are daemons, so a tool that hangs past its timeout does not keep the process alive."""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue

MAX_THREADS = 128

_loops: dict[tuple[int, int], asyncio.AbstractEventLoop] = {}
_idle: dict[int, deque[SimpleQueue[Callable[[], None]]]] = {}
"""Both go by the process's id, since a fork inherits no thread."""
_making = threading.Lock()
_thread = threading.local()


def shared_loop() -> asyncio.AbstractEventLoop:
    """The loop for `run`'s async tools. It outlives the run, as their semaphores and connection pools do.

    An async tool that itself calls `run` blocks its loop, so that inner run gets the next one.
    """
    depth = getattr(_thread, "depth", 0)

    def serve(loop: asyncio.AbstractEventLoop) -> None:
        _thread.depth = depth + 1
        loop.run_forever()

    with _making:
        if (key := (os.getpid(), depth)) not in _loops:
            _loops[key] = asyncio.new_event_loop()
            threading.Thread(target=serve, args=[_loops[key]], name="ptc-lab async tools", daemon=True).start()
        return _loops[key]


def on_a_thread(work: Callable[[], None]) -> None:
    """Threads are kept, since starting one costs more than most tools do."""
    idle = _idle.setdefault(os.getpid(), deque())

    def serve() -> None:
        while True:
            inbox.get()()
            if len(idle) >= MAX_THREADS:
                return
            idle.append(inbox)

    try:
        inbox = idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=serve, name="ptc-lab tool", daemon=True).start()
    inbox.put(work)
