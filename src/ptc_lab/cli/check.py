"""`ptc-lab check`: find PTC errors in recorded traffic."""

import gc
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from ..report.terminal import findings_text
from ._inputs import PATH, display_name, read_file
from ._terminal import print_lines

EXIT_ERRORS = 1
EXIT_NOT_TESTED = 3


@click.command("check")
@click.argument("files", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@click.option("--html", type=PATH, help="Also write the report, with a diagram, to this HTML file.")
@click.option("--no-program", is_flag=True, help="Exit with 0 even if no program ran, for traffic that has no PTC.")
def command(*, files: tuple[str, ...], as_json: bool, html: Path | None, no_program: bool) -> None:
    """Find PTC errors in your agent's recorded API traffic.

    It compares each response with the requests that followed it. The report says what your agent dropped or changed,
    how the API reacts to that, and how to fix it. Nothing is sent anywhere.

    FILES hold the requests and responses: a transcript that `--record` or `ptc_lab.recording()` wrote, a HAR file, a
    VCR cassette, or JSON bodies. Use - to read standard input.

    \b
    Examples:
      ptc-lab check run.jsonl
      ptc-lab check traffic.har --html report.html

    \b
    Exit codes:
      0  A program ran, every program finished, and there is no error.
      1  There is an error in the traffic.
      2  A file could not be read, or there is no request to check.
      3  There is no error, but no program ran or one did not finish.
    """
    from .. import checker
    from ..transcript.read import read_bytes

    with _garbage_collection_paused():
        transcript = read_bytes(map(read_file, files))
        findings = checker.check(transcript, no_program=no_program)

    if html:
        from ..report import html_reports

        names = [display_name(path) for path in files]
        html_reports.save_page(html, html_reports.check_page(transcript, findings, names))

    if as_json:
        report = findings.to_dict() | {"notes": transcript.notes}
        click.echo(json.dumps(report, indent=2))
    else:
        print_lines(transcript.notes)
        click.echo(findings_text(findings))

    if findings.errors:
        sys.exit(EXIT_ERRORS)
    if not findings.ok:
        sys.exit(EXIT_NOT_TESTED)


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Turn the garbage collector off for a block.

    JSON has no reference cycles, and looking for them in a large transcript takes longer than reading it.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
