"""The text that `ptc-lab check` and `ptc-lab compare` print.

Everything that comes from a user's file goes through `printable`, so that it cannot control the terminal or show a key.
"""

import re
import shutil
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from click import style

from ..checker import Finding, Findings
from ..contract import GRADES
from ..transcript.secrets import hide_keys
from .wording import ABOUT_THE_PARSERS, LOSS_LEGEND, LOSS_SYMBOLS, AdviceParagraph, repair_advice

if TYPE_CHECKING:  # every subcommand imports this module, and only `compare` needs these
    from .comparison import Comparison
    from .sides import TrackedItem

MAX_ROWS = 200
"""How many findings, or items of a response, are printed. Any others are only counted."""

_MAX_TEXT_LENGTH = 2000
_MAX_NAME_LENGTH = 200
_MIN_TEXT_WIDTH = 30
_MARGIN = "  "
_HEADING_WIDTH = 9
_TEXT_INDENT = _MARGIN + " " * _HEADING_WIDTH
_COLUMN_GAP = "   "
_COLOURS = {"error": "red", "warning": "yellow", "whole": "green"}
# Control characters, line separators, characters that change the direction of text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""Return text that is safe to print: API keys are hidden, and control characters are written out, as in `\x1b`."""
    return _UNPRINTABLE.sub(_escape_sequence, hide_keys(text))


def _escape_sequence(match: re.Match[str]) -> str:
    return match.group().encode("unicode_escape").decode()


def labelled_text(heading: str, text: str, hang: str = "") -> str:
    """Return a short heading with a text beside it, wrapped to the terminal. `hang` indents all lines but the first."""
    width = max(shutil.get_terminal_size().columns - len(_TEXT_INDENT), _MIN_TEXT_WIDTH)
    lines = textwrap.wrap(
        printable(text[:_MAX_TEXT_LENGTH]),
        width,
        subsequent_indent=hang,
        # Ids, URLs and options stay whole, so that they can be copied.
        break_long_words=False,
        break_on_hyphens=False,
    )
    styled_heading = style(heading.ljust(_HEADING_WIDTH), dim=True)
    return _MARGIN + styled_heading + f"\n{_TEXT_INDENT}".join(lines)


# ptc-lab check


def findings_text(findings: Findings) -> str:
    """Return the whole output of `ptc-lab check`. Its last line is the summary."""
    lines = []
    shown = findings[:MAX_ROWS]
    for finding in shown:
        lines.append(_finding_headline(finding))
        lines += finding_lines(finding)
        lines.append("")
    if len(findings) > MAX_ROWS:
        lines.append(f"... and {len(findings) - MAX_ROWS} more findings. --json lists them all.")

    if any(finding.is_repairable for finding in findings):
        lines += advice_lines(repair_advice())
        lines.append("")
    lines += _grade_explanations(shown)
    lines.append(style(printable(findings.summary()), bold=True))
    return "\n".join(lines)


def finding_lines(finding: Finding) -> Iterator[str]:
    """Yield what follows a finding's message: its consequences, the API's reaction, the fix and the lesson."""
    consequences = list(finding.consequences)
    if finding.more:
        consequences.append(f"and {finding.more} more like these")
    heading = "Also"
    for consequence in consequences:
        yield labelled_text(heading, consequence, hang="  ")
        heading = ""

    reaction = finding.rule.reaction
    if finding.grade:
        reaction += f" [{finding.grade}]"
    yield labelled_text("The API", reaction)
    yield labelled_text("Fix", finding.repair)
    yield labelled_text("Lesson", f"{finding.rule.link} (to open the course, run `ptc-lab site --open`)")


def advice_lines(paragraphs: list[AdviceParagraph]) -> Iterator[str]:
    """Yield advice under the heading "Tip". Its code is never wrapped, so that it can be copied."""
    heading = "Tip"
    for paragraph in paragraphs:
        yield labelled_text(heading, paragraph.text)
        heading = ""
        if paragraph.code:
            yield f"{_TEXT_INDENT}  {printable(paragraph.code)}"


def _finding_headline(finding: Finding) -> str:
    message = finding.message[:_MAX_TEXT_LENGTH]
    if finding.file:
        message = f"{finding.file}: {message}"
    severity = style(f"{finding.severity}: ", fg=_COLOURS[finding.severity], bold=True)
    return severity + style(printable(message), bold=True)


def _grade_explanations(findings: list[Finding]) -> list[str]:
    """Return lines that explain each grade which these findings show."""
    shown_grades = {finding.grade for finding in findings}
    lines = []
    for grade, meaning in GRADES.items():
        if grade in shown_grades:
            lines.append(labelled_text("", f"[{grade}] {meaning}", hang="  "))
    if not lines:
        return []
    return [labelled_text("Grades", "A word in brackets says how the API's reaction is known."), *lines, ""]


# ptc-lab compare


class _TableCell(NamedTuple):
    text: str
    colour: str | None = None


def comparison_text(comparison: "Comparison") -> str:
    """Return the whole output of `ptc-lab compare`: a table of what becomes of each item, and then a summary."""
    todays_side, fixed_side = comparison.sides
    todays_items = todays_side.response_items + todays_side.tool_outputs
    fixed_items = fixed_side.response_items + fixed_side.tool_outputs

    rows = [[_TableCell("The response"), _TableCell(todays_side.name), _TableCell(fixed_side.name)]]
    for index, fixed_item in enumerate(fixed_items[:MAX_ROWS]):
        if index < len(comparison.output):
            title = f"{index + 1}. {_item_title(fixed_item)}"
        else:
            title = f"+  your {_item_title(fixed_item)}"
        rows.append([_TableCell(printable(title)), _verdict_cell(todays_items[index]), _verdict_cell(fixed_item)])

    lines = _table_lines(rows)
    if len(fixed_items) > MAX_ROWS:
        lines.append(f"... and {len(fixed_items) - MAX_ROWS} more items. The summary below includes them.")
    lines.append("")
    for side in comparison.sides:
        lines.append(style(printable(f"{LOSS_SYMBOLS[side.loss_level]} {side.summary}"), bold=True))
    for note in (LOSS_LEGEND, ABOUT_THE_PARSERS, "To test your own agent, use `ptc-lab test`."):
        lines.append(style(note, dim=True))
    return "\n".join(lines)


def _item_title(item: "TrackedItem") -> str:
    """Return the item's type, and the tool's name if it has one."""
    item_type = item.original["type"]
    name = str(item.original.get("name") or "")
    return f"{item_type[:_MAX_NAME_LENGTH]} {name[:_MAX_NAME_LENGTH]}".strip()


def _verdict_cell(item: "TrackedItem") -> _TableCell:
    text = printable(f"{LOSS_SYMBOLS[item.loss_level]} {item.verdict}")
    return _TableCell(text, _COLOURS[item.loss_level])


def _table_lines(rows: list[list[_TableCell]]) -> list[str]:
    widths = []
    for column in zip(*rows, strict=True):
        widths.append(max(len(cell.text) for cell in column))
    widths[-1] = 0  # the last column needs no padding

    lines = []
    for row in rows:
        cells = []
        for cell, width in zip(row, widths, strict=True):
            cells.append(style(cell.text.ljust(width), fg=cell.colour))
        lines.append(_COLUMN_GAP.join(cells))
    return lines
