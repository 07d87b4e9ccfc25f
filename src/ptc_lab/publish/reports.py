"""Self-contained pages for `compare --html` and `check --html`."""

from collections.abc import Sequence
from pathlib import Path

from ..checker import Findings
from ..teach import flow, pair
from ..teach.comparison import ABOUT, Comparison
from ..teach.markup import TEMPLATES, Figure
from ..teach.sequence import diagnosis, sequence
from ..wire.errors import PTCError
from ..wire.values import Json

_MARK = b'<meta name="generator" content="PTC Lab report">'


def _page(title: str, lede: str, *figures: Figure) -> str:
    return TEMPLATES.get_template("report.html").render(title=title, lede=lede, figures=figures)


def comparison_page(comparison: Comparison) -> str:
    lede = " ".join([*(side.summary for side in comparison.sides), ABOUT])
    return _page("One response, two parsers", lede, flow.diagram(comparison), flow.next_requests(comparison))


def check_page(transcript: Sequence[Json], findings: Findings) -> str:
    figure = pair(diagnosis(findings, links=False), sequence(transcript, "Your run", findings=findings))
    return _page("What your client sent back", findings.summary(), figure)


def write(path: Path, page: str) -> None:
    """An earlier report may be replaced. Any other file, such as the transcript itself, may not."""
    if path.is_file():
        with path.open("rb") as file:
            if (head := file.read(400)) and _MARK not in head:
                raise PTCError(
                    f"{path}: this exists and is not a PTC Lab report, so it is left alone. Name another file"
                )
    path.write_text(page, encoding="utf-8")
