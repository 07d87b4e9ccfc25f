"""What a page asks of the Python in its worker. site/python.js is the other side."""

import io
import json
import linecache
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

from ..report import html_reports, sequence_diagram
from ..report.markup import draw, note
from ..wire.errors import ParseError
from ..wire.json_values import Json
from . import files, parser_checks
from .exceptions import told

Files = list[tuple[str, bytes]]


def respond(task: str, given: Files) -> str:
    """JSON: the `html` to show, the `status` to read aloud, and for a check the `report` to save."""
    try:
        return json.dumps(_TASKS[task](given))
    except ParseError as error:
        return json.dumps({"html": note(error).html, "status": ""})


def _compare(given: Files) -> Json:
    return {"html": files.compared(*given[0]).every_state(linked=False).html, "status": ""}


def _check(given: Files) -> Json:
    transcript, findings = files.checked(given)
    names = [name for name, _ in given]
    source = draw("parts.source", ", ".join(names), " ".join(transcript.notes))
    return {
        "html": source.html + sequence_diagram.report(transcript, findings, "Your run").html,
        "status": findings.summary(),
        "report": html_reports.check_page(transcript, findings, names),
    }


def _exercise(given: Files) -> Json:
    """The reader's code, then the samples. The page ends this worker if they take too long."""
    (_, source), (_, samples) = given
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
        checks = _checks(source.decode(), parser_checks.Samples(*json.loads(samples)))
    return {
        "html": draw("own.checked", parser_checks.checklist(checks), printed.getvalue()).html,
        "status": f"{sum(each.passed for each in checks)} of {len(checks)} checks pass.",
    }


def _checks(source: str, samples: parser_checks.Samples) -> list[parser_checks.Check]:
    names: dict[str, Any] = {"__name__": "exercise"}
    linecache.cache["exercise.py"] = (len(source), None, source.split("\n"), "exercise.py")

    def define() -> str:
        exec(compile(source, "exercise.py", "exec"), names)
        missing = [name for name in ("replay", "answer") if not callable(names.get(name))]
        return f"Define a function named {missing[0]}." if missing else ""

    broken = _why(define)
    functions: list[Any] = [names.get("replay"), names.get("answer")]
    replay, answer = functions
    tests = parser_checks.tests(replay, answer, samples)
    tests[parser_checks.BY_THE_CONTRACT] = lambda: parser_checks.by_the_contract(replay, answer, samples)
    whys = {name: broken or _why(test) for name, test in tests.items()}
    return [parser_checks.Check(name, not why, why) for name, why in whys.items()]


def _why(test: parser_checks.Test) -> str:
    try:
        return test()
    except BaseException as error:
        return told(error)


_TASKS: dict[str, Callable[[Files], Json]] = {"compare": _compare, "check": _check, "exercise": _exercise}
