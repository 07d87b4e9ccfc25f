"""The tasks that a page of the site can run in the reader's browser.

site/python.js starts Pyodide in a web worker, and calls `respond` there for each task.
"""

import json
from collections.abc import Callable

from ..report import html_reports
from ..report.markup import draw, note
from ..wire.errors import ParseError
from ..wire.json_values import Json
from .files import UploadedFile, check_transcript, compare_response


def respond(task: str, files: list[UploadedFile]) -> str:
    """Run the task "compare", "check" or "exercise" on the files, and return the result as JSON.

    The result has `html` to show and a `status` for screen readers. For "check" it also has `report`, a whole page
    that the reader can save.
    """
    run_task = _TASKS[task]
    try:
        result = run_task(files)
    except ParseError as error:
        result = {"html": note(error).html, "status": ""}
    return json.dumps(result)


def _compare(files: list[UploadedFile]) -> Json:
    """Step the response in the first file through both parsers."""
    name, content = files[0]
    figure = compare_response(name, content).with_all_states(linked=False)
    return {"html": figure.html, "status": ""}


def _check(files: list[UploadedFile]) -> Json:
    """Check the transcript in the files."""
    checked = check_transcript(files)
    names = [name for name, _content in files]
    heading = draw("parts.source", ", ".join(names), " ".join(checked.transcript.notes))
    return {
        "html": heading.html + checked.report().html,
        "status": checked.findings.summary(),
        "report": html_reports.check_page(checked.transcript, checked.findings, names),
    }


_TASKS: dict[str, Callable[[list[UploadedFile]], Json]] = {
    "compare": _compare,
    "check": _check,
}
