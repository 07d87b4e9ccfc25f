"""Run a script, and end it if it reaches for any host but this machine: python offline.py SCRIPT [ARGUMENT...]"""

import os
import runpy
import sys
import traceback
from typing import Any

LOCAL = (None, "127.0.0.1", b"127.0.0.1", "::1", "localhost")


def watch(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in LOCAL:
        traceback.print_stack()
        print(f"Stopped before it reached {host}. Switch this look-up off in environments.py.", file=sys.stderr)
        sys.stderr.flush()
        os._exit(3)  # a library would catch an exception and carry on


if __name__ == "__main__":
    sys.addaudithook(watch)
    del sys.argv[0]
    runpy.run_path(sys.argv[0], run_name="__main__")
