"""`ptc-lab compare`: show what two parsers keep of one response."""

from pathlib import Path

import click

from ..report.terminal import comparison_text
from ._inputs import PATH, read_file
from ._terminal import print_lines


@click.command("compare")
@click.argument("file")
@click.option("--html", type=PATH, help="Also write the comparison, as a diagram, to this HTML file.")
def command(*, file: str, html: Path | None) -> None:
    """Show what a parser without PTC support drops from a response.

    The response goes through two parsers, and a table shows what each would send back to the API. "OpenHands' parser"
    imitates that of the OpenHands SDK, which does not know programs. "The fixed parser" keeps every item. Neither is
    your own parser: to test that, use `ptc-lab test`.

    FILE holds a response of the Responses API: its JSON body, its `output` list, or a saved stream. Use - to read
    standard input.

    \b
    Examples:
      ptc-lab compare response.json
      ptc-lab compare response.json --html comparison.html
    """
    from ..report.comparison import compare_file

    input_file = read_file(file)
    notes: list[str] = []
    comparison = compare_file(input_file.name, input_file.content, notes)

    if html:
        from ..report import html_reports

        html_reports.save_page(html, html_reports.comparison_page(comparison, input_file.name))

    print_lines(notes)
    click.echo(comparison_text(comparison))
