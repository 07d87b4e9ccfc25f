"""Start marimo on a folder of lessons, and open the browser on the first of them."""

import secrets
import socket
import subprocess
import sys
import tempfile
import time
import webbrowser
from collections.abc import Callable
from pathlib import Path
from threading import Thread
from urllib.parse import urlencode

from .. import contents

MARIMO_OPTIONS = ("--skip-update-check", "--config", "runtime.auto_instantiate=true")
HOST = "127.0.0.1"


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def edit(folder: Path, say: Callable[[str], None]) -> int:
    """marimo started on one notebook refuses links to the others, so it gets the folder and we open the browser."""
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    token = secrets.token_urlsafe()
    url = f"http://{HOST}:{port}/?" + urlencode(
        {"file": contents.lessons(folder)[0].notebook.name, "access_token": token}
    )
    with tempfile.TemporaryDirectory() as private:  # on the command line, other users could read the token
        Path(private, "token").write_text(token)
        options = ["--headless", "--host", HOST, "--port", str(port), "--token-password-file", f"{private}/token"]
        marimo = subprocess.Popen(
            [sys.executable, "-m", "marimo", "edit", *MARIMO_OPTIONS, *options, str(folder.resolve())]
        )
        opened = False
        while marimo.poll() is None:
            try:
                if not opened and (opened := _listening(port)):
                    say(f"The course starts at {url}")
                    Thread(target=webbrowser.open, args=[url], daemon=True).start()
                time.sleep(0.1)
            except KeyboardInterrupt:  # marimo gets it too, and asks whether to quit
                continue
    return marimo.returncode
