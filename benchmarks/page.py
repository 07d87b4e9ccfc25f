import gzip
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from dev import find_chromium
from ptc_lab import standin
from ptc_lab.publish import build
from ptc_lab.teach.experiments import drop_program, trial

from .timing import Row, race

PAGES = {"check": "check-your-stack.html", "compare": "the-dropped-item.html"}


def weight(page: Path) -> int:
    """Gzipped, with all that it loads before the reader reaches for Python."""
    loaded = re.findall(r'(?:src|href)="([^"]+\.(?:js|css))"', page.read_text(encoding="utf-8"))
    return sum(len(gzip.compress(each.read_bytes())) for each in (page, *(page.parent / name for name in loaded)))


def command(task: str, file: Path) -> None:
    done = subprocess.run(
        [sys.executable, "-c", "from ptc_lab.cli import main; main()", task, file], capture_output=True
    )
    assert done.stdout, done.stderr


def result(page: Page, file: Path) -> None:
    page.set_input_files(".own input[type=file]", file)
    page.wait_for_function("document.querySelector('.outcome:not(.stale) .panel')")


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        site = build(Path(name, "site")).parent
        yield (
            "heaviest page with all that it loads, KB gzipped / 30",
            max(map(weight, site.glob("*.html"))) / 1e3,
            30,
            1,
        )
        size = sum(len(gzip.compress(each.read_bytes(), 6)) for each in site.glob("python-*.js"))
        yield "Python for the pages, MB gzipped / 8", size / 1e6, 8, 1

        files = {
            ("check", "a small run", 1): trial("order", drop_program),
            ("check", "3 MB", None): trial(standin.lowest(100, one_by_one=True)),
            ("compare", "3 calls", 1): trial(standin.lowest(3)),
            ("compare", "40 calls", None): trial(standin.lowest(40)),
        }
        browser, file = playwright.chromium.launch(executable_path=find_chromium()), Path(name, "run.jsonl")
        for (task, what, target), run in files.items():
            file.write_text("".join(f"{json.dumps(each)}\n" for each in run.transcript))
            page, peer = browser.new_page(), partial(command, task, file)

            def first(page: Page = page, task: str = task) -> None:
                page.goto((site / PAGES[task]).as_uri())
                result(page, file)

            if target:
                yield f"open the page and {task} {what} / ptc-lab {task}", *race(first, peer, rounds=3), None
            first()
            yield f"{task} {what} in the loaded page / ptc-lab {task}", *race(partial(result, page, file), peer), target
            page.close()
