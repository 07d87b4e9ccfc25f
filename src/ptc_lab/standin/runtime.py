"""Runs programs in child processes, which can be lost to a hang or a crash without harm."""

import atexit
import json
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from ..wire.json_values import Json
from . import limits


class WantedCall(BaseModel):
    name: str
    arguments: str
    line: int | None = None


class Report(BaseModel):
    """Where a program got to. "diverged": its next call is not the one that the history holds."""

    status: Literal["paused", "completed", "incomplete", "diverged"]
    result: str = ""
    calls: list[WantedCall] = []
    answered: int = 0


class Runtime:
    def __init__(self) -> None:
        self._idle: list[subprocess.Popen[bytes]] = []
        self._children: set[subprocess.Popen[bytes]] = set()
        self._slots = threading.Semaphore(limits.WORKERS)

    def run(
        self, code: str, tools: Json, history: list[tuple[str, object, object]], seed: int = 0, now: int = 0
    ) -> Report:
        """Run code from its start, feeding it the (name, arguments, output) of each call that was answered."""
        job: Json = {"code": code, "tools": tools, "seed": seed, "now": now * 1000}
        job |= {"maxCalls": limits.CALLS, "maxOutput": limits.OUTPUT, "history": history}  # the worker needs it last
        line = json.dumps(job).encode() + b"\n"
        with self._slots:
            child, started, answer = self._take(), time.monotonic(), b""
            assert child.stdin and child.stdout
            with suppress(OSError, ValueError):
                child.stdin.write(line)
                child.stdin.flush()
                answer = child.stdout.readline()
            try:
                report = Report.model_validate_json(answer)
            except ValidationError:
                self._end(child)
                late = time.monotonic() - started >= limits.SECONDS
                cause = f"ran past the time limit of {limits.SECONDS:g} s" if late else "broke the engine"
                return Report(status="incomplete", result=f"The program {cause}.")
            self._idle.append(child)
            return report

    def warm(self) -> None:
        """Start a child now, so that it is ready by the first program."""
        if not self._children:
            self._idle.append(self._take())

    def _take(self) -> subprocess.Popen[bytes]:
        with suppress(IndexError):
            while (child := self._idle.pop()).poll() is not None:
                self._end(child)
            return child
        script = Path(__file__).with_name("worker.py")
        needed = ("PATH", "PYTHONPATH", "PYTHONHOME", "HOME", "APPDATA", "SYSTEMROOT", "LD_LIBRARY_PATH")
        child = subprocess.Popen(
            [sys.executable, "-P", script, str(limits.SECONDS), str(limits.MEMORY)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={name: os.environ[name] for name in needed if name in os.environ} | {"TZ": "UTC"},
        )
        self._children.add(child)
        return child

    def _end(self, child: subprocess.Popen[bytes]) -> None:
        self._children.discard(child)
        with suppress(OSError), child:  # leaving the block closes the pipes and reaps the process
            child.kill()

    def close(self) -> None:
        for child in list(self._children):
            self._end(child)


SHARED = Runtime()
"""For in-process clients, which have no moment at which they stop."""
atexit.register(SHARED.close)
