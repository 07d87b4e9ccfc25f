"""Run someone's agent once against a base URL: a command, or a function."""

import asyncio
import inspect
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, NamedTuple

from ..transcript.secrets import hide_keys
from .cases import UsageError
from .environment import environment

TAIL_BYTES = 16_000
_TAIL_LINES = 12
_MAX_LINE = 500
_POLL_SECONDS = 0.02


class AgentExit(NamedTuple):
    """How one run of the agent ended."""

    hung: bool = False
    crash: str | None = None
    """How it failed, in words that follow "the agent", such as "exited with code 1"."""
    exit_code: int | None = None
    stderr: str = ""
    """The last lines of a command's standard error, or of a function's traceback."""


Runner = Callable[[str, float, threading.Event], AgentExit]
"""Takes the base URL, the seconds allowed, and an event that is set once the test has seen enough."""


class PipeTail:
    """Reads a pipe on a thread, and keeps only its last bytes, so that an agent may write any amount."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._tail = b""
        self._is_cut = False
        self._thread = threading.Thread(target=self._read, args=(pipe,), name="ptc-lab stderr", daemon=True)
        self._thread.start()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := os.read(pipe.fileno(), 65_536):
                joined = self._tail + chunk
                if len(joined) > TAIL_BYTES:
                    self._is_cut = True
                self._tail = joined[-TAIL_BYTES:]

    def text(self) -> str:
        """Return what was kept. NamedCall this after the writer has ended."""
        self._thread.join(1)  # a child that left the process group may hold the pipe open for good
        text = self._tail.decode(errors="replace")
        if self._is_cut:
            # The cut may have split a key, and its second half would not be recognised as one.
            return re.sub(r"^[\w*-]*", "…", text, count=1)
        return text


def command_runner(words: Sequence[str]) -> Runner:
    """Return a runner for a command line, or raise UsageError if there is no such command."""
    executable = shutil.which(words[0])
    if not executable:
        raise UsageError(f"{words[0]}: no such command, or it is not executable")
    return partial(_run_command, [executable, *words[1:]])


@contextmanager
def _signals_deferred() -> Iterator[list[int]]:
    """Collect the signals that would end us, and raise KeyboardInterrupt for them when the block ends.

    The agent has a session of its own, so these signals miss it. We must live long enough to kill it.
    """
    caught: list[int] = []
    handlers = {}
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) != signal.SIG_IGN:
            handlers[number] = signal.signal(number, lambda received, _frame: caught.append(received))
    try:
        yield caught
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if caught:
        raise KeyboardInterrupt


def _run_command(words: Sequence[str], url: str, timeout: float, stop: threading.Event) -> AgentExit:
    """Run a command until it exits, its time is up, or `stop` is set. Then kill all of its processes."""
    with _signals_deferred() as caught:
        process = subprocess.Popen(
            words,
            bufsize=0,
            env=environment(url),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        try:
            assert process.stderr
            stderr = PipeTail(process.stderr)
            deadline = time.monotonic() + timeout
            while process.poll() is None and time.monotonic() < deadline:
                if caught or stop.wait(_POLL_SECONDS):
                    break
            code = process.poll()
        finally:
            _kill_group(process)

    tail = _last_lines(stderr.text())
    if code is None:
        return AgentExit(hung=not stop.is_set(), stderr=tail)
    if code > 0:
        return AgentExit(crash=f"exited with code {code}", exit_code=code, stderr=tail)
    if code < 0:
        return AgentExit(crash=f"was killed by signal {-code}", exit_code=code, stderr=tail)
    return AgentExit(exit_code=0, stderr=tail)


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):  # macOS raises the second if the group has ended
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def run_function(agent: Callable[[str], object], url: str, timeout: float, stop: threading.Event) -> AgentExit:
    """Run `agent(url)` on a thread.

    A thread cannot be killed, so after `stop` it is the stand-in's refusals that end the agent.
    """
    endings: list[AgentExit] = []

    def work() -> None:
        endings.append(_call(agent, url, timeout))

    thread = threading.Thread(target=work, name="ptc-lab agent", daemon=True)
    thread.start()
    thread.join(timeout)
    if not endings:
        return AgentExit(hung=True)
    return endings[0]


def _call(agent: Callable[[str], object], url: str, timeout: float) -> AgentExit:
    """Call the agent, await it if it is async, and return how it ended."""
    try:
        result = agent(url)
        if inspect.isawaitable(result):
            in_time = asyncio.run(_ends_within(timeout, result))
            return AgentExit(hung=not in_time)
    except BaseException as error:
        exited_cleanly = isinstance(error, SystemExit) and error.code in (None, 0)
        if not exited_cleanly:
            return AgentExit(crash=f"raised {type(error).__name__}", stderr=_last_lines(traceback.format_exc()))
    return AgentExit()


async def _ends_within(timeout: float, work: Awaitable[object]) -> bool:
    """Await `work`, and tell whether it ended in time. A TimeoutError of its own is raised as usual."""
    try:
        async with asyncio.timeout(timeout) as limit:
            await work
    except TimeoutError:
        if not limit.expired():
            raise
    return not limit.expired()


def _last_lines(text: str) -> str:
    lines = hide_keys(text).rstrip().splitlines()
    return "\n".join(line[:_MAX_LINE] for line in lines[-_TAIL_LINES:])
