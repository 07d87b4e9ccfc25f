"""The JavaScript of a test program, and the report in which it says what each call gave it."""

import json
from typing import NamedTuple

FINISHED = "The test program finished."
ON_PURPOSE = "The test program fails on purpose."
MAX_SHOWN = 200
"""The characters of a value that are kept, in the program's report and in ours."""

_REPORT_START = " It received: "
_HELPERS = f"""\
const received = [];
function shorten(value) {{
  const written = typeof value === "string" ? value : JSON.stringify(value);
  return written.length > {MAX_SHOWN} ? written.slice(0, {MAX_SHOWN}).toWellFormed() + "…" : written;
}}
function typeOf(value) {{
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}}
function readField(value, field) {{
  try {{
    const parsed = typeof value === "string" ? JSON.parse(value) : value;
    const found = typeof parsed === "object" && Object.hasOwn(parsed, field) && parsed[field] !== null;
    return found ? shorten(parsed[field]) : null;
  }} catch {{
    return null;
  }}
}}
function keep(value, field) {{
  received.push([typeOf(value), shorten(value), field === null ? null : readField(value, field)]);
}}
"""


class CallExpression(NamedTuple):
    """The JavaScript for one tool call in a program."""

    code: str
    field: str | None
    """The field of the result that the program reads, if it reads one."""


class Received(NamedTuple):
    """What a call gave the program, in the program's own words."""

    type: str
    value: str
    field_value: str | None
    """None if the program read no field, or if the field gave no value."""


def write_program(calls: list[CallExpression], *, batch_size: int, fails: bool) -> str:
    """Return a program that makes the calls, and then reports what it received.

    It makes the first `batch_size` calls at once, and the others one by one.
    """
    lines = []
    if batch_size:
        promises = ", ".join(call.code for call in calls[:batch_size])
        lines.append(f"const batch = await Promise.all([{promises}]);")
    for index, call in enumerate(calls):
        result = f"batch[{index}]" if index < batch_size else f"await {call.code}"
        lines.append(f"keep({result}, {json.dumps(call.field)});")
    if fails:
        lines.append(f'throw new Error("{ON_PURPOSE}{_REPORT_START}" + JSON.stringify(received));')
    else:
        lines.append(f'text("{FINISHED}{_REPORT_START}" + JSON.stringify(received));')
    return _HELPERS + "\n".join(lines)


def read_report(result: str) -> list[Received]:
    """Return what a program says that it received, in the order of its calls, or nothing if it failed too early."""
    _, _, report = result.partition(_REPORT_START)
    try:
        entries, _ = json.JSONDecoder().raw_decode(report)
    except ValueError:
        return []
    return [Received(*entry) for entry in entries]


def without_report(message: str) -> str:
    """Return a message that quotes a program's result, without the program's report."""
    return message.partition(_REPORT_START)[0]
