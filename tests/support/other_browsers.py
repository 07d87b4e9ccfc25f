"""Drive the Firefox and the WebKitGTK that Debian ships. Playwright drives only its own builds of those.

Both take the commands of the WebDriver standard: Firefox through its own protocol, Marionette, and WebKitGTK over HTTP.
"""

import json
import os
import shutil
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from contextlib import contextmanager, suppress

import httpx2
import pytest

from .processes import free_port, kill_with_children

HOST = "127.0.0.1"
WAIT_SECONDS = 120

ELEMENT_KEY = "element-6066-11e4-a52e-4f735466cecf"
"""The key under which WebDriver returns the id of an element."""
CONTROL, ENTER = "\ue009", "\ue007"
"""WebDriver's codes for these keys."""


class Browser(ABC):
    """One window of a browser. Every selector is a CSS selector, and means the first element that matches."""

    @abstractmethod
    def send(self, command, **parameters):
        """Send a WebDriver command, by its name in Marionette, and return its value. Fail the test at an error."""

    def goto(self, url):
        self.send("Navigate", url=url)

    def reload(self):
        self.send("Refresh")

    def evaluate(self, expression, *arguments):
        """Return the value of a JavaScript expression, which finds its arguments in `arguments`."""
        return self.send("ExecuteScript", script=f"return {expression}", args=arguments)

    def read(self, selector, name="innerText"):
        """Return a property of an element."""
        return self.evaluate("document.querySelector(arguments[0])[arguments[1]]", selector, name)

    def count(self, selector):
        return self.evaluate("document.querySelectorAll(arguments[0]).length", selector)

    def wait_for(self, selector):
        """Wait until an element matches."""
        deadline = time.monotonic() + WAIT_SECONDS
        while not self.count(selector):
            if time.monotonic() > deadline:
                pytest.fail(f"nothing matches {selector}. The page says:\n{self.read('main')}")
            time.sleep(0.1)

    def click(self, selector):
        """Click with the mouse. In WebKitGTK the page may get the click later, so wait for its effect."""
        scroll = "document.querySelector(arguments[0]).scrollIntoView({block: 'center', behavior: 'instant'})"
        self.evaluate(scroll, selector)
        element = self.send("FindElement", using="css selector", value=selector)
        self.send("ElementClick", id=element[ELEMENT_KEY])

    def press(self, *keys):
        """Hold these keys down together, and then let them go."""
        self._send_key_events([("keyDown", key) for key in keys] + [("keyUp", key) for key in reversed(keys)])

    def type(self, text):
        """Type text on the keyboard."""
        keys = text.replace("\n", ENTER)
        self._send_key_events([(event, key) for key in keys for event in ("keyDown", "keyUp")])

    def _send_key_events(self, events):
        actions = [{"type": event, "value": key} for event, key in events]
        self.send("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": actions}])


# Firefox

FIREFOX_PREFERENCES = {
    # Firefox calls its maker's servers when it starts. Without DNS and a proxy, it can reach only the test's server.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


class Firefox(Browser):
    """A Marionette session. Each message is its length in bytes, a colon, and JSON."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()  # the greeting
        self.send("NewSession")

    def send(self, command, **parameters):
        # The first 0 marks a command. The second is its id, which can repeat, since only one is sent at a time.
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _kind, _id, error, result = self._receive()
        if error:
            pytest.fail(f"Firefox, {command}: {error['error']}: {error['message']}")
        return result.get("value")

    def _receive(self):
        length = b""
        while (byte := self._stream.read(1)) != b":":
            if not byte:
                pytest.fail("Firefox closed the connection")
            length += byte
        return json.loads(self._stream.read(int(length)))


@contextmanager
def firefox(folder):
    """Run Firefox with no display and a new profile in `folder`. Yields a `Browser`."""
    _skip_without("firefox-esr", package="firefox-esr")
    port = free_port()
    preferences = FIREFOX_PREFERENCES | {"marionette.port": port}
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()]
    (folder / "user.js").write_text("".join(lines))

    command = ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", folder]
    with _running(command, folder), _connect(port) as connection, connection.makefile("rwb") as stream:
        yield Firefox(stream)


# WebKitGTK

HTTP_PATHS = {
    "Navigate": "url",
    "Refresh": "refresh",
    "ExecuteScript": "execute/sync",
    "FindElement": "element",
    "ElementClick": "element/{id}/click",
    "PerformActions": "actions",
}
"""The path of each command, below the path of the session."""


class WebKit(Browser):
    """A session of WebKitWebDriver, which starts WebKitGTK's MiniBrowser."""

    def __init__(self, client):
        self._client = client
        self._session_id = self._post("/session", {"capabilities": {}})["sessionId"]

    def send(self, command, **parameters):
        path = HTTP_PATHS[command].format(**parameters)
        return self._post(f"/session/{self._session_id}/{path}", parameters)

    def _post(self, path, body):
        reply = self._client.post(path, json=body)
        value = reply.json()["value"]
        if reply.is_error:
            pytest.fail(f"WebKitGTK, {path}: {value['error']}: {value['message']}")
        return value


@contextmanager
def webkit(folder):
    """Run WebKitGTK on a virtual display, with its files in `folder`. Yields a `Browser`."""
    _skip_without("WebKitWebDriver", package="webkit2gtk-driver")
    _skip_without("Xvfb", package="xvfb")
    port = free_port()
    command = ["WebKitWebDriver", f"--host={HOST}", f"--port={port}"]
    with _virtual_display() as display, _running(command, folder, display=display):
        _connect(port).close()
        with httpx2.Client(base_url=f"http://{HOST}:{port}", timeout=WAIT_SECONDS, trust_env=False) as client:
            yield WebKit(client)


@contextmanager
def _virtual_display():
    """Run Xvfb, and yield the name of its display."""
    # Xvfb picks a free display, and prints its number once it is ready.
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1280x900x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as xvfb:
        try:
            yield f":{int(xvfb.stdout.readline())}"
        finally:
            xvfb.terminate()  # if it were killed, it would leave its socket behind


# Their processes


def _skip_without(program, *, package):
    if not shutil.which(program):
        pytest.skip(f"needs {program} on PATH (Debian's package {package})")


@contextmanager
def _running(command, folder, *, display=""):
    """Run a program with `folder` as its home, so that it uses none of the user's settings, proxies or desktop."""
    variables = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "DISPLAY": display,
        "DBUS_SESSION_BUS_ADDRESS": "disabled:",
        "DBUS_SYSTEM_BUS_ADDRESS": "disabled:",
    }
    with subprocess.Popen(command, env=variables) as process:
        try:
            yield process
        finally:
            kill_with_children(process)


def _connect(port):
    """Return a connection to a port, as soon as something listens on it."""
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        with suppress(ConnectionRefusedError):
            return socket.create_connection((HOST, port), timeout=WAIT_SECONDS)
        time.sleep(0.1)
    pytest.fail("the browser did not start")
