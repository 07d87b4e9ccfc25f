"""The lessons as marimo notebooks: in this process, or in a real `marimo edit` that a browser has open."""

import os
import runpy
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx2
import pytest
from playwright.sync_api import expect

from ptc_lab import contents
from ptc_lab.publish.learn import copy_lessons
from ptc_lab.publish.start_marimo import MARIMO_OPTIONS

from .processes import free_port, kill_with_children

PATIENT = {"timeout": 60_000}
"""Options for a Playwright assertion that waits for marimo to run cells."""


def lesson_file(number):
    """Return the path of a lesson's notebook."""
    return next(lesson.notebook for lesson in contents.lessons() if lesson.number == number)


def names_in(number):
    """Run a lesson in this process, and return what its cells define, by name."""
    app = runpy.run_path(str(lesson_file(number)))["app"]
    _outputs, names = app.run()
    return names


def says(page, text):
    """Wait until one of our figures on the page shows `text`."""
    expect(page.locator(".ptc").get_by_text(text).first).to_be_visible(**PATIENT)


def marimo_home(folder):
    """Return environment variables that make marimo keep its settings in `folder`, and leave the user's alone."""
    return {f"XDG_{name}_HOME": str(folder / ".home") for name in ("CONFIG", "STATE", "CACHE")}


@contextmanager
def marimo_editor(folder, variables):
    """Copy the lessons to `folder`, and run `marimo edit` there with more environment variables. Yields its URL."""
    copy_lessons(folder)
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    options = [*MARIMO_OPTIONS, "--headless", "--no-token", "--port", str(port)]
    command = [sys.executable, "-m", "marimo", "edit", *options, folder]
    with subprocess.Popen(command, cwd=folder, env=os.environ | marimo_home(folder) | variables) as server:
        try:
            _wait_until_it_answers(url)
            yield url
        finally:
            kill_with_children(server)


def _wait_until_it_answers(url):
    for _ in range(300):
        with suppress(httpx2.TransportError):
            httpx2.get(f"{url}/health", trust_env=False)
            return
        time.sleep(0.2)
    pytest.fail("marimo did not start")
