"""The library inside the static page: it agrees with the command, never uploads a file, and explains its failures."""

import gzip
import json
import re
import shutil
from contextlib import chdir

import pytest
from axe_playwright_python.sync_playwright import Axe
from markupsafe import Markup
from playwright.sync_api import expect
from support import CALLER, USER, P, call, message

from ptc_lab.transcript.limits import MAX_BYTES

PAGES = {"compare": "the-dropped-item.html", "check": "check-your-stack.html"}
MARKUP = "<img src=x onerror=alert(1)></script></template>{{7*7}}`<b>`\u202e"


def wait_for_result(page):
    """Wait until the page shows the result for its latest input, and return that element."""
    page.wait_for_selector(".outcome:not(.stale) > *", timeout=60_000)
    return page.locator(".outcome")


def pick(page, *paths):
    """Choose files in the file picker, and return the result."""
    page.set_input_files(".own input[type=file]", paths)
    return wait_for_result(page)


def download_report(page):
    """Press "Save the report", and return the downloaded text."""
    with page.expect_download() as download:
        page.click("[data-save]")
    return download.value.path().read_text(encoding="utf-8")


def compare_with_command(page, cli, task, paths, report):
    """Assert that the page shows the command's error, or else the command's report. Return the command's exit code."""
    with chdir(paths[0].parent):
        command = cli(task, *(path.name for path in paths), "--html", report)
    outcome = pick(page, *paths)
    if command.exit_code == 2:
        assert f"ptc-lab: {outcome.locator('.problem').text_content()}\n" == command.output, paths
    elif task == "check":
        written = report.read_text(encoding="utf-8")
        # The download is the same text, but a browser allows only so many of them in a second.
        assert page.evaluate("last.report") == written, paths
        assert page.inner_text(".own .busy") in command.output
    else:
        written = Markup(report.read_text(encoding="utf-8")).striptags()
        outcome.locator(".falling").evaluate_all("all => all.forEach((copy) => copy.remove())")
        for pane in outcome.locator("[data-pane=flow] .panel, [data-pane=requests] .pair > div").all():
            assert Markup(pane.inner_html()).striptags() in written, paths
    return command.exit_code


@pytest.fixture
def tool(visit):
    """A function that opens the page for a task. The page keeps Python's latest result in the global `last`."""
    record_results = """() => {
        const { run } = python;
        python.run = async (...args) => {
            self.last = await run(...args);
            return self.last;
        };
    }"""

    def open_tool(task, *arguments, **options):
        page = visit(PAGES[task], *arguments, **options)
        page.evaluate(record_results)
        return page

    return open_tool


@pytest.mark.parametrize("task", ["check", "compare"])
def test_the_page_and_the_command_agree_on_every_case_and_capture(tool, cli, shared, tmp_path, task):
    paths = sorted((shared / "cases").rglob("*.*")) + sorted((shared / "captures").rglob("*.*"))
    page = tool(task)
    codes = [compare_with_command(page, cli, task, [path], tmp_path / "report.html") for path in paths]
    expected_codes = {"check": {0, 1, 2, 3}, "compare": {0, 2}}
    assert len(codes) > 35
    assert set(codes) == expected_codes[task]


@pytest.mark.parametrize("task", ["check", "compare"])
def test_bad_and_oversized_input_gets_the_commands_message(tool, cli, tmp_path, task):
    bad = [b"", b"hello", b'{"output": [', b"\x1f\x8b\x08", b"\xff\xfe\xfa", b"[" * 5000, b'{"output": [{"type": 3}]}']
    bad += [b"interactions: [", b'interactions:\n- a: "b', b"interactions:\n- a: b\n c: d\n", b"interactions:\n\t- a"]
    allowed_codes = {"check": {1, 2, 3}, "compare": {2}}
    page = tool(task)
    path = tmp_path / "bad file.txt"
    for content in bad:
        path.write_bytes(content)
        assert compare_with_command(page, cli, task, [path], tmp_path / "report.html") in allowed_codes[task]
    with path.open("wb") as file:
        file.truncate(MAX_BYTES * 2)
    assert compare_with_command(page, cli, task, [path], tmp_path / "report.html") == 2
    expect(page.locator(".problem")).to_contain_text("larger than the limit")


def test_separate_bodies_in_any_encoding_are_checked_together_and_the_report_is_saved(tool, cli, tmp_path):
    bodies = [{"input": [USER]}, {"output": [P, call(caller=CALLER)]}, {"input": [USER, call()]}, {"output": []}]
    paths = [tmp_path / f"{number} é.json" for number in range(4)]
    for path, body, encoding in zip(paths, bodies, ["utf-8-sig", "utf-16", "utf-32", "utf-8"], strict=True):
        path.write_text(json.dumps(body, indent=2), encoding=encoding, newline="\r\n")
    page = tool("check")
    assert compare_with_command(page, cli, "check", paths, tmp_path / "report.html") == 1
    pick(page, *reversed(paths))
    assert download_report(page) == (tmp_path / "report.html").read_text(encoding="utf-8")
    with page.expect_popup():  # so that the file and its report stay
        page.click(".outcome dd > a:not(.grade)")
    page.fill("#own-text", "nonsense")
    expect(page.locator(".problem")).to_contain_text("the pasted text, line 1")
    expect(page.locator("[data-save]")).to_be_hidden()


def test_thousands_of_requests_in_a_chain_do_not_overflow_the_browsers_stack(tool):
    page = tool("check")
    for is_chained in (False, True):
        run = []
        previous_id = None
        for number in range(12_000):
            request = {"input": "Go.", "previous_response_id": previous_id}
            response = {"id": f"resp_{number}", "output": [message(id=f"msg_{number}")]}
            run.append({"request": request, "response": response})
            if is_chained:
                previous_id = response["id"]
        drop(page, "many.jsonl", "\n".join(map(json.dumps, run)))
        assert "in 12000 requests" in page.inner_text(".own .busy")


def drop(page, name, text):
    """Drop a file on the page, outside the box for it, and return the result."""
    make_transfer = """([name, text]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([text], name));
        return transfer;
    }"""
    transfer = page.evaluate_handle(make_transfer, [name, text])
    page.dispatch_event("h1", "drop", {"dataTransfer": transfer})
    return wait_for_result(page)


@pytest.mark.parametrize("task", ["check", "compare"])
def test_hostile_text_stays_text(tool, task):
    output = [
        P | {"call_id": MARKUP},
        call(name=MARKUP, caller=CALLER),
        message(MARKUP),
        {"type": MARKUP, MARKUP: MARKUP},
    ]
    run = [
        {"request": {"input": MARKUP}, "response": {"output": output}},
        {"request": {"input": output[1:]}, "response": {"error": MARKUP}},
    ]
    page = tool(task)
    for text in ("\n".join(map(json.dumps, run)), MARKUP):
        outcome = drop(page, MARKUP, text)
        assert "<img src=x" in outcome.text_content()
        assert outcome.locator("img").count() == 0
        assert "<img" not in page.evaluate("last.html + last.report")


def test_a_response_is_stepped_and_the_latest_input_wins(tool):
    page = tool("compare")
    page.click("[data-sample]")
    drop(page, "mine.json", json.dumps([P]))
    expect(page.locator(".own [data-pane=from]")).to_have_text(re.compile("From mine.json.*loses program", re.DOTALL))
    page.click(".own [data-by='-1']")
    expect(page.locator(".own [data-pane=status]")).to_have_text("Step to the first item.")
    assert "#" not in page.url
    page.fill("#own-text", "")
    expect(page.locator(".outcome")).to_be_empty()


def test_over_http_it_loads_on_first_touch_once_for_all_pages_and_no_request_carries_the_file(browser, site, hosted):
    url, served = hosted
    requests = []

    def record_request(request):
        if not request.url.startswith("data:"):
            requests.append(request)

    with browser.new_context() as context:
        page = context.new_page()
        context.on("request", record_request)
        page.goto(url + PAGES["check"], wait_until="networkidle")
        assert not page.workers
        assert not [path for _, path, *_ in served if "python-" in path]
        page.focus("#own-text")
        expect(page.locator(".own progress")).to_be_visible()
        page.fill("#own-text", json.dumps({"request": {"input": "Marmalade"}, "response": {"output": []}}))
        assert "Marmalade" in wait_for_result(page).inner_text()
        assert "Marmalade" in download_report(page)
        page.goto(url + PAGES["compare"])
        assert "Marmalade" in drop(page, "Marmalade.json", "[]").inner_text()
        stated_megabytes = float(page.inner_text("[data-size]"))

    assert {(request.method, request.post_data) for request in requests} == {("GET", None)}
    assert {request.url.removeprefix(url) for request in requests} <= {path.name for path in site.iterdir()}
    assert "Marmalade" not in str(served)

    archives = json.loads(re.search(r"data-archives='(.*?)'", (site / PAGES["check"]).read_text(encoding="utf-8"))[1])
    scripts = sorted(site / name for name in archives["engine"]["scripts"] + archives["library"]["scripts"])
    sent = [path.rpartition("/")[2] for _, path, status, _ in served if "python-" in path and status == 200]
    assert sorted(sent) == [script.name for script in scripts]

    gzipped_bytes = sum(len(gzip.compress(script.read_bytes(), 6)) for script in scripts)
    assert stated_megabytes == pytest.approx(gzipped_bytes / 1e6, abs=0.06)
    assert stated_megabytes <= 7.6
    assert sum(archive["megabytes"] for archive in archives.values()) <= 10.4  # which leaves room for the page itself


@pytest.mark.parametrize("damage", ["gone", "garbled"])
def test_if_python_cannot_load_the_page_gives_the_command_and_can_try_again(browser, site, tmp_path, damage):
    copy = shutil.copytree(site, tmp_path / "site")
    html = (copy / PAGES["check"]).read_text(encoding="utf-8")
    script = copy / re.search(r"python-\w+\.js", html)[0]
    if damage == "gone":
        script.unlink()
    else:
        script.write_bytes(script.read_bytes().replace(b"A", b"B"))

    with browser.new_page() as page:
        page.goto((copy / PAGES["check"]).as_uri())
        page.click("[data-sample]")
        expected_error = re.compile("Python could not load.*ptc-lab check FILE", re.DOTALL)
        expect(wait_for_result(page).locator(".problem")).to_have_text(expected_error)
        expect(page.locator(".own progress")).to_be_hidden()
        shutil.copy(site / script.name, script)
        page.click("[data-sample]")
        expect(page.locator("[data-save]")).to_be_visible(timeout=60_000)


@pytest.mark.parametrize(("task", "command"), [("compare", "compare FILE"), ("check", "check FILE")])
def test_without_javascript_the_page_gives_the_command(visit, task, command):
    form = visit(PAGES[task], java_script_enabled=False).locator(".own")
    assert "JavaScript is off" in form.inner_text()
    assert f"ptc-lab {command}" in form.inner_text()
    assert not form.locator("button:visible").count()


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
@pytest.mark.parametrize("task", PAGES)
def test_a_result_is_accessible_and_fits(tool, task, scheme, width):
    page = tool(task, width, color_scheme=scheme)
    page.click("[data-sample]")
    assert not wait_for_result(page).locator(".problem").count()
    results = Axe().run(page)
    assert results.violations_count == 0, results.generate_report()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
