"""The pages of the site, all rendered before any is written."""

import re
from collections.abc import Callable
from pathlib import Path

from markupsafe import Markup

from .. import assets, contents
from ..contract import GRADES, RULES
from ..report.markup import TEMPLATES, stylesheet
from ..wire.responses import KNOWN
from . import browser_python
from .notebook_to_html import Audit, BuildError, Page, render
from .output_folder import replace_contents

PREVIEW = "preview.png"


def _base(url: str | None) -> str:
    if url is None:
        return ""
    if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url) or not url.isprintable():
        raise BuildError(f"--url {url!r}: expected the address of the site's folder, such as https://example.com/ptc/")
    return url.removesuffix("/index.html").rstrip("/") + "/"


def _page(own: contents.Lesson, new: contents.Lesson, say: Callable[[str], None]) -> Page:
    """The reader's edit of a lesson. If it no longer runs, the new lesson that `learn` put beside it."""
    try:
        return render(own)
    except BuildError as error:
        if new == own:
            raise
        say(f"{error}. Using {new.notebook.name} instead.")
        return render(new)


def _runtime(say: Callable[[str], None]) -> browser_python.Runtime | None:
    try:
        return browser_python.runtime(say)
    except browser_python.MissingError as error:
        say(f"The site has no Python: {error}")
        say("Its pages will give a command in place of checking the reader's own file or code. Build again to add it.")
        return None


def files(lessons: Path, base: str, say: Callable[[str], None]) -> dict[str, bytes]:
    editions = zip(contents.lessons(lessons, new=False), contents.lessons(lessons), strict=True)
    pages = [_page(own, new, say) for own, new in editions]
    if not any(page.file == "index.html" for page in pages):
        raise BuildError(f"{lessons}: no home page here; expected notebooks named 00_start.py, 01_..., and so on")
    reference = TEMPLATES.get_template("reference.html").render(items=KNOWN, rules=RULES.values(), grades=GRADES)
    pages.append(Page("reference.html", "Reference", "Every item and rule, with its evidence.", Markup(reference)))
    made = {"course.css": re.sub(r"/\*.*?\*/|^ +", "", str(stylesheet(page=True)), flags=re.DOTALL | re.MULTILINE)}
    made |= {script.name: script.read_text(encoding="utf-8") for script in sorted(assets.SITE.glob("*.js"))}
    runtime = _runtime(say) if any('class="own"' in page.body for page in pages) else None
    shared = {"pages": pages, "parts": contents.PARTS, "base": base, "preview": PREVIEW}
    frame = TEMPLATES.get_template("page.html")
    for page in pages:
        if page.file in made:
            raise BuildError(f"{lessons}: two pages would be named {page.file}")
        made[page.file] = frame.render(page=page, python=runtime and runtime.listing, **shared)
        Audit(page.notebook or page.file).feed(made[page.file])
    others = {PREVIEW: (assets.SITE / PREVIEW).read_bytes()} | (runtime.files if runtime else {})
    return {name: text.encode() for name, text in made.items()} | others


def build(
    out: Path = Path("_site"),
    lessons: Path | None = None,
    *,
    url: str | None = None,
    say: Callable[[str], None] = print,
) -> Path:
    """Build the site into a folder, and return its home page. `url` is where it will be published."""
    replace_contents(out, files(lessons or assets.LESSONS, _base(url), say))
    return out / "index.html"
