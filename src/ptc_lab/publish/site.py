"""The pages of the site, all rendered before any is written."""

from pathlib import Path

from markupsafe import Markup

from .. import assets, contents
from ..contract import GRADES, RULES
from ..report.markup import TEMPLATES, stylesheet
from ..wire.responses import KNOWN
from .folder import replace_contents
from .notebook import Audit, BuildError, Page, render


def files(lessons: Path) -> dict[str, bytes]:
    pages = [render(lesson) for lesson in contents.lessons(lessons)]
    if not any(page.file == "index.html" for page in pages):
        raise BuildError(f"{lessons}: no home page here; expected notebooks named 00_start.py, 01_..., and so on")
    reference = TEMPLATES.get_template("reference.html").render(items=KNOWN, rules=RULES.values(), grades=GRADES)
    pages.append(Page("reference.html", "Reference", "Every item and rule, with its evidence.", Markup(reference)))
    made = {"course.css": str(stylesheet(page=True))}
    made |= {script.name: script.read_text(encoding="utf-8") for script in sorted(assets.SITE.glob("*.js"))}
    for page in pages:
        if page.file in made:
            raise BuildError(f"{lessons}: two pages would be named {page.file}")
        made[page.file] = TEMPLATES.get_template("page.html").render(page=page, pages=pages)
        Audit(page.notebook or page.file).feed(made[page.file])
    return {name: text.encode() for name, text in made.items()}


def build(out: Path = Path("_site"), lessons: Path | None = None) -> Path:
    """Build the site into a folder, and return its home page."""
    replace_contents(out, files(lessons or assets.LESSONS))
    return out / "index.html"
