"""The pages that `ptc-lab check --html` and `ptc-lab compare --html` write.

Each is one file with no scripts and nothing to download, so it can be sent to someone who does not have PTC Lab.
"""

from collections.abc import Sequence
from pathlib import Path

from ..checker import Findings
from ..contract import GRADES
from ..transcript import Exchange, Transcript
from ..wire.errors import PTCError
from . import sequence_diagram, side_by_side
from .comparison import Comparison
from .markup import TEMPLATES, shorten, with_terms
from .wording import ABOUT_THE_PARSERS

# site/report.html has this tag near its start. It is how `write` recognises an earlier report.
_GENERATOR_TAG = b'<meta name="generator" content="PTC Lab report">'
_BYTES_TO_SEARCH = 400
_MAX_INTRO_LENGTH = 900


def comparison_page(comparison: Comparison, file: str) -> str:
    """Return the page that shows what each parser does to the response in `file`."""
    summaries = " ".join(side.summary for side in comparison.sides)
    return TEMPLATES.get_template("report.html").render(
        title="One response, two parsers",
        files=file,
        intro=[shorten(summaries, _MAX_INTRO_LENGTH), with_terms(ABOUT_THE_PARSERS)],
        figures=[side_by_side.diagram(comparison), side_by_side.legend(), side_by_side.next_requests(comparison)],
        grades={},
    )


def check_page(transcript: Sequence[Exchange], findings: Findings, files: Sequence[str]) -> str:
    """Return the page that shows the findings, beside a diagram of the transcript that was read from `files`."""
    intro = [sequence_diagram.summary_html(findings)]
    if isinstance(transcript, Transcript) and transcript.notes:
        intro.append(shorten(" ".join(transcript.notes), _MAX_INTRO_LENGTH))
    shows_a_grade = any(finding.grade for finding in findings)
    return TEMPLATES.get_template("report.html").render(
        title="What the client sent back",
        files=", ".join(files),
        intro=intro,
        figures=[sequence_diagram.findings_with_diagram(transcript, findings, "The run", links=False)],
        grades=GRADES if shows_a_grade else {},
    )


def save_page(path: Path, page: str) -> None:
    """Save a page. It may replace an earlier report, but raises PTCError for any other file, such as the transcript."""
    if path.is_file() and not _may_be_replaced(path):
        raise PTCError(f"{path}: this file exists and is not a PTC Lab report, so it is left alone. Name another file")
    # A transcript may hold half of a surrogate pair, which UTF-8 cannot encode.
    path.write_text(page, encoding="utf-8", errors="backslashreplace")


def _may_be_replaced(path: Path) -> bool:
    """Tell whether a file is empty or is an earlier report."""
    with path.open("rb") as file:
        start = file.read(_BYTES_TO_SEARCH)
    return not start or _GENERATOR_TAG in start
