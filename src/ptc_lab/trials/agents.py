"""Run someone's agent once against a base URL: a command, or a function."""

import asyncio
import inspect
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from ..transcript.secrets import hide_keys
from .cases import UsageError

DUMMY_KEY = "ptc-lab-test"
_TAIL_BYTES, _TAIL_LINES, _POLL = 16_000, 12, 0.02


class Ending(NamedTuple):
    hung: bool = False
    crash: str | None = None
    """How it failed, as the rest of a sentence about the agent."""
    exit_code: int | None = None
    stderr: str = ""
    """The end of it, or of a function's traceback."""


Runner = Callable[[str, float, threading.Event], Ending]
"""Takes the base URL, the seconds allowed, and an event that is set once the test has seen enough."""


def environment(url: str) -> dict[str, str]:
    """Ours, without OpenAI's keys under any name, and with nothing between the agent and 127.0.0.1."""
    keys = {os.environ.get(name) for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY")}
    real = {key for key in keys if key and len(key) >= 20}  # a placeholder such as "1" is other variables' value too
    given = {name: DUMMY_KEY if value in real else value for name, value in os.environ.items()}
    given.pop("OPENAI_ADMIN_KEY", None)
    direct = [given[name] for name in ("no_proxy", "NO_PROXY") if given.get(name)]
    no_proxy = "*" if "*" in direct else ",".join([*dict.fromkeys(direct), "127.0.0.1"])
    return given | {
        "OPENAI_BASE_URL": url,
        "OPENAI_API_BASE": url,
        "OPENAI_API_KEY": DUMMY_KEY,
        "OPENAI_AGENTS_DISABLE_TRACING": "1",  # traces go to OpenAI whatever the base URL
        "NO_PROXY": no_proxy,
        "no_proxy": no_proxy,
    }


def command(words: Sequence[str]) -> Runner:
    if not (found := shutil.which(words[0])):
        raise UsageError(f"{words[0]}: no such command, or it is not executable")
    return partial(_run_command, [found, *words[1:]])


@contextmanager
def _signals_deferred() -> Iterator[list[int]]:
    """The agent has a session of its own, so our signals miss it. Each waits until the agent has been killed."""
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    caught: list[int] = []
    before = {number: signal.signal(number, lambda got, _: caught.append(got)) for number in heeded}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if caught:
        raise KeyboardInterrupt


def _run_command(words: Sequence[str], url: str, timeout: float, stop: threading.Event) -> Ending:
    with tempfile.TemporaryFile() as stderr, _signals_deferred() as caught:
        process = subprocess.Popen(
            words,
            env=environment(url),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            start_new_session=True,
        )
        try:
            deadline = time.monotonic() + timeout
            while (code := process.poll()) is None and time.monotonic() < deadline and not (caught or stop.is_set()):
                stop.wait(_POLL)
        finally:
            _kill_group(process)
        stderr.seek(max(stderr.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
        tail = _tail(stderr.read(_TAIL_BYTES).decode(errors="replace"))
    if not code:
        return Ending(hung=code is None and not stop.is_set(), exit_code=code, stderr=tail)
    crash = f"exited with code {code}" if code > 0 else f"was killed by signal {-code}"
    return Ending(crash=crash, exit_code=code, stderr=tail)


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of a group that has ended
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def run_function(agent: Callable[[str], object], url: str, timeout: float, stop: threading.Event) -> Ending:
    """On a thread, which cannot be killed: after `stop`, it is the stand-in's refusals that end the agent."""
    endings: list[Ending] = []

    def work() -> None:
        try:
            if inspect.isawaitable(result := agent(url)):
                endings.append(Ending(hung=not asyncio.run(_ends_within(timeout, result))))
        except BaseException as error:
            if not (isinstance(error, SystemExit) and error.code in (None, 0)):
                endings.append(Ending(crash=f"raised {type(error).__name__}", stderr=_tail(traceback.format_exc())))
        endings.append(Ending())

    thread = threading.Thread(target=work, name="ptc-lab agent", daemon=True)
    thread.start()
    thread.join(timeout)
    return endings[0] if endings else Ending(hung=True)


async def _ends_within(timeout: float, work: Awaitable[object]) -> bool:
    try:
        async with asyncio.timeout(timeout) as limit:
            await work
    except TimeoutError:
        if not limit.expired():
            raise
    return not limit.expired()


def _tail(text: str) -> str:
    return "\n".join(line[:500] for line in hide_keys(text).rstrip().splitlines()[-_TAIL_LINES:])
