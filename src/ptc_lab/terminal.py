"""Reports for a terminal. Everything from a file is printed as text, never as markup or escape codes."""

import re

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from .checker import Findings
from .teach.comparison import ABOUT, Comparison, Fate
from .wire.values import Json

MAX_ROWS = 200


def printable(text: str) -> str:
    """Control characters, and those that reverse the direction of text, spelled out."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]", lambda m: ascii(m[0])[1:-1], text)


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def _title(item: Json) -> str:
    return f"{item['type']} {item.get('name') or ''}".strip()[:80]


def _fate(fate: Fate) -> Text:
    return _text(fate.verdict, "green" if fate.whole else "bold red" if fate.breaks else "yellow")


def print_comparison(comparison: Comparison, console: Console) -> None:
    table = Table(box=None, pad_edge=False, padding=(0, 2))
    for heading in ("The response", "Today's parser", "The fixed parser"):
        table.add_column(heading, overflow="fold")
    today, fixed = comparison.sides
    rows = list(zip(today.fates + today.answers, fixed.fates + fixed.answers, strict=True))
    for index, (old, new) in enumerate(rows[:MAX_ROWS]):
        name = f"{index + 1}. {_title(new.sent)}" if index < len(today.fates) else f"+  your {_title(new.sent)}"
        table.add_row(_text(name), _fate(old), _fate(new))
    console.print(table)
    if len(rows) > MAX_ROWS:
        console.print(f"... and {len(rows) - MAX_ROWS} more, counted below")
    console.print()
    for side in comparison.sides:
        console.print(_text(side.summary, "bold"), soft_wrap=True)
    console.print(f"{ABOUT} To test your own agent, use ptc-lab check.", style="dim", highlight=False, soft_wrap=True)


def print_findings(findings: Findings, console: Console) -> None:
    for finding in findings[:MAX_ROWS]:
        rule = finding.rule
        colour = "bold red" if rule.severity == "error" else "bold yellow"
        console.print(Text.assemble((f"{rule.severity}: ", colour), _text(finding.message, "bold")), soft_wrap=True)
        table = Table.grid(padding=(0, 2))
        table.add_column(style="dim", no_wrap=True)
        table.add_column(overflow="fold")
        table.add_row("The API", _text(f"{rule.reaction} [{rule.grade}]"))
        table.add_row("Repair", _text(rule.repair))
        table.add_row("Lesson", _text(f"{rule.lesson}.html (open the course with: ptc-lab site --open)"))
        more = [f"and {finding.more} more of the kind"] * bool(finding.more)
        for index, consequence in enumerate(finding.consequences + more):
            table.add_row("" if index else "Also", _text(consequence))
        console.print(Padding(table, (0, 0, 1, 2), expand=False))
    if len(findings) > MAX_ROWS:
        console.print(f"... and {len(findings) - MAX_ROWS} more; --json lists them all")
    console.print(_text(findings.summary(), "bold"), soft_wrap=True)
