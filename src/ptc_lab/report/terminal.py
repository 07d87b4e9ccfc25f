"""Reports for a terminal. Everything from a file is printed as text, never as markup or escape codes."""

import re
import shutil
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING

from click import style

from ..checker import Finding, Findings
from ..contract.rule import one_line
from ..transcript.secrets import hide_keys

if TYPE_CHECKING:
    from .comparison import Comparison, Fate

MAX_ROWS = 200
_COLOURS = {"error": "red", "warning": "yellow", "whole": "green"}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Control characters, and those that reverse the direction of text, spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], hide_keys(text))


def entry(heading: str, text: str, hang: str = "") -> str:
    width = max(shutil.get_terminal_size().columns - 11, 30)
    lines = textwrap.wrap(
        printable(text[:2000]), width, subsequent_indent=hang, break_long_words=False, break_on_hyphens=False
    )
    return f"  {style(heading.ljust(9), dim=True)}" + "\n           ".join(lines)


def _finding(finding: Finding) -> Iterator[str]:
    place = f"{finding.file}: " if finding.file else ""
    lead = style(f"{finding.severity}: ", _COLOURS[finding.severity], bold=True)
    yield lead + style(printable(place + finding.message[:2000]), bold=True)
    yield from finding_lines(finding)
    yield ""


def finding_lines(finding: Finding) -> Iterator[str]:
    """All that follows a finding's message."""
    rule = finding.rule
    more = [f"and {finding.more} more of the kind"] if finding.more else []
    for index, consequence in enumerate(finding.consequences + more):
        yield entry("" if index else "Also", consequence, hang="  ")
    yield entry("The API", f"{rule.reaction} [{rule.grade}]")
    yield entry("Fix", finding.repair)
    yield entry("Lesson", f"{rule.link} (open the course with: ptc-lab site --open)")


def findings_text(findings: Findings) -> str:
    lines = [line for finding in findings[:MAX_ROWS] for line in _finding(finding)]
    if len(findings) > MAX_ROWS:
        lines.append(f"... and {len(findings) - MAX_ROWS} more; --json lists them all")
    if any(each.mendable for each in findings):
        lines += [entry("One line", one_line()), ""]
    return "\n".join([*lines, style(printable(findings.summary()), bold=True)])


def comparison_text(comparison: "Comparison") -> str:
    from .comparison import ABOUT, KEY, MARKS

    def cell(fate: "Fate") -> tuple[str, str | None]:
        return printable(f"{MARKS[fate.state]} {fate.verdict}"), _COLOURS[fate.state]

    today, fixed = comparison.sides
    rows: list[list[tuple[str, str | None]]] = [[("The response", None), (today.name, None), (fixed.name, None)]]
    pairs = list(zip(today.fates + today.answers, fixed.fates + fixed.answers, strict=True))
    for number, (old, new) in enumerate(pairs[:MAX_ROWS], 1):
        title = f"{new.sent['type'][:200]} {str(new.sent.get('name') or '')[:200]}".strip()
        name = f"{number}. {title}" if number <= len(today.fates) else f"+  your {title}"
        rows.append([(printable(name), None), cell(old), cell(new)])
    widths = [max(len(row[column][0]) for row in rows) for column in (0, 1)] + [0]
    lines = [
        "   ".join(style(text.ljust(width), colour) for (text, colour), width in zip(row, widths, strict=True))
        for row in rows
    ]
    if len(pairs) > MAX_ROWS:
        lines.append(f"... and {len(pairs) - MAX_ROWS} more, counted below")
    summaries = (style(printable(f"{MARKS[side.state]} {side.summary}"), bold=True) for side in comparison.sides)
    notes = (style(each, dim=True) for each in (KEY, f"{ABOUT} To test your own agent, use ptc-lab test."))
    return "\n".join([*lines, "", *summaries, *notes])
