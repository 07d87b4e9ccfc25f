"""Self-contained pages for `compare --html` and `check --html`."""

from collections.abc import Sequence
from pathlib import Path

from ..checker import Findings
from ..contract import GRADES
from ..transcript import Exchange, Transcript
from ..wire.errors import PTCError
from . import side_by_side
from .comparison import ABOUT, Comparison
from .markup import TEMPLATES, Figure
from .sequence_diagram import report

_MARK = b'<meta name="generator" content="PTC Lab report">'


def _page(title: str, subject: str, lede: str, *figures: Figure) -> str:
    template = TEMPLATES.get_template("report.html")
    return template.render(title=title, subject=subject, lede=lede, figures=figures, grades=GRADES)


def comparison_page(comparison: Comparison, file: str) -> str:
    lede = " ".join([*(side.summary for side in comparison.sides), ABOUT])
    return _page(
        "One response, two parsers",
        file,
        lede,
        side_by_side.diagram(comparison),
        side_by_side.key(),
        side_by_side.next_requests(comparison),
    )


def check_page(transcript: Sequence[Exchange], findings: Findings, files: Sequence[str]) -> str:
    figure = report(transcript, findings, "The run", links=False)
    sentences = [findings.summary()]
    if isinstance(transcript, Transcript):
        sentences += transcript.notes
    return _page("What the client sent back", ", ".join(files), " ".join(sentences), figure)


def write(path: Path, page: str) -> None:
    """An earlier report may be replaced. Any other file, such as the transcript itself, may not."""
    if path.is_file():
        with path.open("rb") as file:
            if (head := file.read(400)) and _MARK not in head:
                raise PTCError(
                    f"{path}: this exists and is not a PTC Lab report, so it is left alone. Name another file"
                )
    path.write_text(page, encoding="utf-8", errors="backslashreplace")
