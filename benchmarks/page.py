"""The size of the site's pages, and how long a page takes to check or compare a file, beside the command."""

import gzip
import json
import re
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from dev import find_chromium
from ptc_lab import standin
from ptc_lab.publish import build
from ptc_lab.teach.experiments import drop_program, trial

from .processes import ptc_lab
from .timing import Row, race

PAGE_KILOBYTES = 40
"""The most that a page may weigh, gzipped, before it loads Python."""
PYTHON_MEGABYTES = 8
"""The most that the Python for the pages may weigh, gzipped."""
PAGES = {"check": "check-your-stack.html", "compare": "the-dropped-item.html"}
"""For each subcommand of `ptc-lab`, the page that does the same job."""


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        site = build(Path(folder, "site")).parent
        yield from sizes(site)

        browser = playwright.chromium.launch(executable_path=find_chromium())
        time_page = partial(against_the_command, browser=browser, site=site)
        yield from time_page("check", "a small run", trial("order", drop_program).transcript, is_small=True)
        yield from time_page("check", "3 MB", trial(standin.lowest(100, one_by_one=True)).transcript, is_small=False)
        yield from time_page("compare", "3 calls", trial(standin.lowest(3)).transcript, is_small=True)
        yield from time_page("compare", "40 calls", trial(standin.lowest(40)).transcript, is_small=False)


def sizes(site: Path) -> Iterator[Row]:
    """Compare what a reader downloads with its budget."""
    heaviest_bytes = max(weight(page) for page in site.glob("*.html"))
    yield Row("KB of the heaviest page, gzipped / its budget", heaviest_bytes / 1e3, PAGE_KILOBYTES, target=1)

    python_bytes = sum(len(gzip.compress(script.read_bytes(), 6)) for script in site.glob("python-*.js"))
    yield Row("MB of the Python for the pages, gzipped / its budget", python_bytes / 1e6, PYTHON_MEGABYTES, target=1)


def weight(page: Path) -> int:
    """Return the gzipped bytes of a page with its scripts and styles. Python loads later, and is not counted."""
    names = re.findall(r'(?:src|href)="([^"]+\.(?:js|css))"', page.read_text(encoding="utf-8"))
    files = [page, *(page.parent / name for name in names)]
    return sum(len(gzip.compress(file.read_bytes())) for file in files)


def against_the_command(
    subcommand: str, description: str, transcript: list[dict], *, is_small: bool, browser: Browser, site: Path
) -> Iterator[Row]:
    """Compare a page with `ptc-lab` on one transcript.

    On a small one, a page that has loaded Python must be as fast as the command, and the first load is timed too.
    """
    file = site.parent / "run.jsonl"
    file.write_text("".join(f"{json.dumps(exchange)}\n" for exchange in transcript))
    run_command = partial(ptc_lab, subcommand, file)
    page = browser.new_page()

    def upload() -> None:
        page.set_input_files(".own input[type=file]", file)
        page.wait_for_function("document.querySelector('.outcome:not(.stale) .panel')")

    def open_and_upload() -> None:
        page.goto((site / PAGES[subcommand]).as_uri())
        upload()

    if is_small:
        times = race(open_and_upload, run_command, rounds=3)
        yield Row(f"open the page and {subcommand} {description} / ptc-lab {subcommand}", *times)

    open_and_upload()
    times = race(upload, run_command)
    target = 1 if is_small else None
    yield Row(f"{subcommand} {description} in the loaded page / ptc-lab {subcommand}", *times, target=target)
    page.close()
