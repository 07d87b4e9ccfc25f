"""The servers that benchmarks talk to. Each runs in a process of its own, and listens on 127.0.0.1."""

import json
import re
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from frameworks.environments import empty_home, install, interpreter_of
from ptc_lab.standin import MODEL

from .processes import PTC_LAB

HOST = "127.0.0.1"
START_SECONDS = 120
API_KEY = "sk-dummy-key-for-the-benchmark"
"""LiteLLM's master key. The other servers take any key."""
LITELLM = "litellm==1.115.1"
_PRINT_PROXY_REQUIREMENTS = """
from importlib.metadata import requires
from packaging.requirements import Requirement
for requirement in map(Requirement, requires("litellm")):
    if requirement.marker and requirement.marker.evaluate({"extra": "proxy"}) and "litellm" not in requirement.name:
        requirement.marker = None
        print(requirement)
"""
_LITELLM_OFFLINE = {
    "LITELLM_TELEMETRY_DISABLED": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
}


@contextmanager
def stand_in(program: str) -> Iterator[str]:
    """Serve the stand-in, whose model writes this program. Yields the base URL."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "program.js")
        file.write_text(program, encoding="utf-8")
        with _ptc_lab("serve", "--program", file) as url:
            yield url


@contextmanager
def repairing_proxy(upstream: str, *, programmatic: str, state: str) -> Iterator[str]:
    """Run `ptc-lab proxy` with these options. Yields the base URL."""
    with _ptc_lab("proxy", "--upstream", upstream, "--programmatic", programmatic, "--state", state) as url:
        yield url


@contextmanager
def litellm_proxy(upstream: str) -> Iterator[str]:
    """Install LiteLLM's proxy in an environment of its own, and run it in front of `upstream`. Yields the base URL."""
    environment = _install_litellm()
    deployment = {"model": f"openai/{MODEL}", "api_base": upstream, "api_key": API_KEY}
    config = {
        "model_list": [{"model_name": MODEL, "litellm_params": deployment}],
        "general_settings": {"master_key": API_KEY},
    }
    port = _free_port()
    with empty_home() as (home, variables):
        config_file = Path(home, "config.yaml")
        config_file.write_text(json.dumps(config), encoding="utf-8")  # JSON is valid YAML
        executable = interpreter_of(environment).with_name("litellm")
        command = [executable, "--config", config_file, "--host", HOST, "--port", port]
        with _listening(command, port, env=variables | _LITELLM_OFFLINE, cwd=home):
            yield f"http://{HOST}:{port}/v1"


def _install_litellm() -> Path:
    """Install LiteLLM and the libraries that its `proxy` extra names, and return their environment.

    The extra also names packages of LiteLLM's own, for its database and its enterprise features. The proxy runs
    without them, and not every index has them.
    """
    options = {"npm": False, "latest": False, "name": "litellm-proxy"}
    environment, _ = install([LITELLM], None, **options)
    command = [interpreter_of(environment), "-I", "-c", _PRINT_PROXY_REQUIREMENTS]
    requirements = subprocess.check_output(command, text=True).splitlines()
    install([LITELLM, *requirements], None, **options)
    return environment


@contextmanager
def redis_server() -> Iterator[str]:
    """Run an empty `redis-server` that saves nothing to disk. Yields its URL."""
    port = _free_port()
    with tempfile.TemporaryDirectory() as folder:
        command = ["redis-server", "--bind", HOST, "--port", port, "--save", "", "--dir", folder]
        with _listening(command, port):
            yield f"redis://{HOST}:{port}"


@contextmanager
def _ptc_lab(*arguments: object) -> Iterator[str]:
    """Run a command of ours that serves on a free port. Yields the base URL that it prints."""
    command = [*PTC_LAB, *arguments, "--port", 0]
    with _running(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        url = re.search(r"http\S+v1", server.stdout.readline())
        if url is None:
            raise RuntimeError(f"ptc-lab {arguments[0]} did not start")
        yield url[0]


@contextmanager
def _listening(command: Sequence[object], port: int, **options: Any) -> Iterator[None]:
    """Run a server, and wait until its port is open. If that never happens, raise with the end of its output."""
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log,
        _running(command, stdout=log, stderr=log, **options) as server,
    ):
        deadline = time.monotonic() + START_SECONDS
        while not _is_open(port):
            if server.poll() is not None or time.monotonic() > deadline:
                log.seek(0)
                raise RuntimeError(f"{command[0]} did not start:\n{log.read()[-4000:]}")
            time.sleep(0.05)
        yield


@contextmanager
def _running(command: Sequence[object], **options: Any) -> Iterator[subprocess.Popen[str]]:
    words = [str(word) for word in command]
    with subprocess.Popen(words, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def _free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
