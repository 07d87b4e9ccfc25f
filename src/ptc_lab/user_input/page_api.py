"""The tasks that a page of the site can run in the reader's browser.

site/python.js starts Pyodide in a web worker, and calls `respond` there for each task.
"""

import io
import json
import linecache
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from typing import Any

from ..report import html_reports
from ..report.markup import draw, note
from ..wire.errors import ParseError
from ..wire.json_values import Json
from . import parser_checks
from .exceptions import describe_exception
from .files import UploadedFile, check_transcript, compare_response
from .parser_checks import CheckFunction, CheckResult, ParserSamples

_EXERCISE_FILE_NAME = "exercise.py"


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


def _exercise(files: list[UploadedFile]) -> Json:
    """Check the reader's parser. The first file is its source code, and the second holds the samples as JSON.

    There is no time limit here, because the page ends the whole worker if the code takes too long.
    """
    (_, source), (_, samples_json) = files
    samples = ParserSamples(*json.loads(samples_json))

    printed = io.StringIO()
    with redirect_stdout(printed), redirect_stderr(printed):
        results = _check_parser_source(source.decode(), samples)

    figure = draw("user_input.exercise_result", parser_checks.checklist(results), printed.getvalue())
    passed_count = sum(result.passed for result in results)
    return {"html": figure.html, "status": f"{passed_count} of {len(results)} checks pass."}


def _check_parser_source(source: str, samples: ParserSamples) -> list[CheckResult]:
    """Run the reader's code, then check its two functions. If the code does not run, every check fails."""
    namespace: dict[str, Any] = {"__name__": "exercise"}
    load_problem = _find_problem(partial(_load_parser, source, namespace))

    replay: Any = namespace.get("replay")
    answer: Any = namespace.get("answer")
    checks = parser_checks.function_checks(replay, answer, samples)
    checks[parser_checks.RECORDED_LOOP_CHECK] = partial(parser_checks.check_recorded_loop, replay, answer, samples)

    results = []
    for name, check in checks.items():
        problem = load_problem or _find_problem(check)
        results.append(CheckResult(name, passed=not problem, problem=problem))
    return results


def _load_parser(source: str, namespace: dict[str, Any]) -> str:
    """Run the source code in the namespace. Return a message if it lacks one of the two functions, or else ""."""
    # The code is in no file. With this entry, a traceback can still quote its lines.
    linecache.cache[_EXERCISE_FILE_NAME] = (len(source), None, source.split("\n"), _EXERCISE_FILE_NAME)
    exec(compile(source, _EXERCISE_FILE_NAME, "exec"), namespace)
    for name in ("replay", "answer"):
        if not callable(namespace.get(name)):
            return f"Define a function named {name}."
    return ""


def _find_problem(check: CheckFunction) -> str:
    """Return the problem that a check reports, or a description of the exception that it raises."""
    try:
        return check()
    except BaseException as error:  # The reader's code may raise anything, even SystemExit.
        return describe_exception(error)


_TASKS: dict[str, Callable[[list[UploadedFile]], Json]] = {
    "compare": _compare,
    "check": _check,
    "exercise": _exercise,
}
