"""What a page of the site loads, and how long it takes to check a file, to compare one, and to run a cell."""

import gzip
import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from dev import find_chromium
from ptc_lab import standin
from ptc_lab.publish import build
from ptc_lab.teach.experiments import drop_program, trial

from .page_cells import against_marimo, first_runs
from .processes import ptc_lab
from .stopwatch import Stopwatch
from .timing import Row, race

PAGE_KILOBYTES = 40
"""The most that a page may weigh, gzipped, before it loads Python."""
EVERYTHING_MEGABYTES = 10.5
"""The most that a page may weigh, gzipped, with everything that it can load."""
CHECK_MEGABYTES = 7.6
"""The most that a page may load, gzipped, to check a file."""
PAGES = {"check": "check-your-stack.html", "compare": "the-dropped-item.html"}
"""For each subcommand of `ptc-lab`, the page that does the same job."""


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        site = build(Path(folder, "site")).parent
        browser = playwright.chromium.launch(executable_path=find_chromium())
        small_run = trial("order", drop_program).transcript
        small_file = Path(folder, "small.jsonl")
        small_run.save(small_file)

        yield from sizes(site)
        yield size_of_a_check(browser, site, small_file)

        time_page = partial(against_the_command, browser=browser, site=site)
        yield from time_page("check", "a small run", small_run, is_small=True)
        yield from time_page("check", "3 MB", trial(standin.lowest(100, one_by_one=True)).transcript, is_small=False)
        yield from time_page("compare", "3 calls", trial(standin.lowest(3)).transcript, is_small=True)
        yield from time_page("compare", "40 calls", trial(standin.lowest(40)).transcript, is_small=False)

        yield from first_runs(browser, site, time_first_check=partial(time_first_check, browser, site, small_file))
        yield from against_marimo(browser, site)


def sizes(site: Path) -> Iterator[Row]:
    """Compare what a reader downloads with its budget."""
    heaviest_bytes = max(weight(page) for page in site.glob("*.html"))
    yield Row("KB of the heaviest page, gzipped / its budget", heaviest_bytes / 1e3, PAGE_KILOBYTES, target=1)

    python_bytes = gzipped_size(site.glob("python-*.js"))
    notebook_bytes = max(gzipped_size([script]) for script in site.glob("cells-*.js"))
    megabytes = (heaviest_bytes + python_bytes + notebook_bytes) / 1e6
    yield Row("MB of everything that a page can load, gzipped / its budget", megabytes, EVERYTHING_MEGABYTES, target=1)


def size_of_a_check(browser: Browser, site: Path, file: Path) -> Row:
    """Compare the files that an open page requests, to check a file, with their budget."""
    with browser.new_page() as page:
        page.goto((site / PAGES["check"]).as_uri())
        urls: set[str] = set()
        page.on("request", lambda request: urls.add(request.url))
        upload(page, file)
    loaded_files = [path for path in site.iterdir() if path.as_uri() in urls]
    assert loaded_files, "the page checked a file, but no request for Python was seen"
    megabytes = gzipped_size(loaded_files) / 1e6
    return Row("MB that checking a file loads, gzipped / its budget", megabytes, CHECK_MEGABYTES, target=1)


def weight(page: Path) -> int:
    """Return the gzipped bytes of a page with its scripts and styles. Python loads later, and is not counted."""
    names = re.findall(r'(?:src|href)="([^"]+\.(?:js|css))"', page.read_text(encoding="utf-8"))
    return gzipped_size([page, *(page.parent / name for name in names)])


def gzipped_size(files: Iterable[Path]) -> int:
    """Return the bytes that a server sends for these files, at gzip's usual level."""
    return sum(len(gzip.compress(file.read_bytes(), compresslevel=6)) for file in files)


def upload(page: Page, file: Path) -> None:
    """Give a page a file, and wait for the result. Fail if the page shows an error instead."""
    page.set_input_files(".own input[type=file]", file)
    page.wait_for_function("document.querySelector('.outcome:not(.stale) > *')")
    assert page.locator(".outcome .panel").count(), page.inner_text(".outcome")


def time_first_check(browser: Browser, site: Path, file: Path) -> float:
    """Return the seconds from picking a file to its report, in a page that has not loaded Python."""
    with browser.new_page() as page:
        page.goto((site / PAGES["check"]).as_uri())
        stopwatch = Stopwatch(page, starts_at="change", busy=".outcome.stale")
        upload(page, file)
        return stopwatch.seconds()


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

    def open_and_upload() -> None:
        page.goto((site / PAGES[subcommand]).as_uri())
        upload(page, file)

    if is_small:
        times = race(open_and_upload, run_command, rounds=3)
        yield Row(f"open the page and {subcommand} {description} / ptc-lab {subcommand}", *times)

    open_and_upload()
    times = race(partial(upload, page, file), run_command)
    target = 1 if is_small else None
    yield Row(f"{subcommand} {description} in the loaded page / ptc-lab {subcommand}", *times, target=target)
    page.close()
