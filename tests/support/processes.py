"""Child processes: their command lines, their ports and their end."""

import socket
import subprocess
import sys

import psutil


def python(code):
    """Return the command that runs `code` in a new Python process."""
    return [sys.executable, "-c", code]


PTC_LAB = python("from ptc_lab.cli import main; main()")
"""The `ptc-lab` command. Add its arguments at the end."""


def modules_loaded_by(code):
    """Return the names of the modules that a new Python process has imported after it runs `code`."""
    printed = subprocess.check_output(python(f"{code}\nimport sys; print(*sys.modules)"), text=True)
    return set(printed.split())


def free_port():
    """Return a loopback port on which nothing listens."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def kill_with_children(process):
    """Kill a `subprocess.Popen`, and every process that it started."""
    for child in psutil.Process(process.pid).children(recursive=True):
        child.kill()
    process.kill()
