"""Build the static site: a page for each lesson, the reference page, and the scripts and styles that they load."""

import re
from collections.abc import Callable
from pathlib import Path

from markupsafe import Markup

from .. import assets, contents
from ..checker.findings import UNGRADED_RULES
from ..contract import GRADES, RULES
from ..report.markup import TEMPLATES, stylesheet
from ..wire.responses import KNOWN_TYPES
from .browser_python import PythonBundle, get_bundle
from .errors import BuildError, PythonUnavailableError
from .minify import minify_css, minify_js
from .notebook_to_html import SitePage, render_lesson
from .output_folder import write_site
from .validate_page import validate_page

HOME_PAGE = "index.html"
PREVIEW_IMAGE = "preview.png"
"""The image that a chat or a social network shows for a link to the site."""

_FOLDER_URL = re.compile(r"https?://[^\s/?#@]+(/[^\s?#]*)?")
"""A host and an optional path, with no user name, query or fragment."""


def build(
    out: Path = Path("_site"),
    lessons: Path | None = None,
    *,
    url: str | None = None,
    log: Callable[[str], None] = print,
) -> Path:
    """Build the site into the folder `out`, and return the path of its home page.

    `lessons` is a folder of notebooks, by default the course's. `url` is where the site will be published, which only
    link previews need. `say` receives each progress message and warning.

    Every file is rendered before any is written, so a `BuildError` leaves the previous site in place.
    """
    base_url = _normalize_base_url(url)
    files = _render_site(lessons or assets.LESSONS, base_url, log)
    write_site(out, files)
    return out / HOME_PAGE


def _normalize_base_url(url: str | None) -> str:
    """Return the site's address with a slash at the end, or an empty string if it has no address."""
    if url is None:
        return ""
    if not _FOLDER_URL.fullmatch(url) or not url.isprintable():
        raise BuildError(f"--url {url!r}: expected the address of the site's folder, such as https://example.com/ptc/")
    folder_url = url.removesuffix(f"/{HOME_PAGE}")
    return folder_url.rstrip("/") + "/"


def _render_site(lessons_folder: Path, base_url: str, log: Callable[[str], None]) -> dict[str, bytes]:
    """Return the content of every file of the site, by name."""
    pages = [render_lesson(lesson) for lesson in contents.lessons(lessons_folder)]
    if not any(page.file_name == HOME_PAGE for page in pages):
        raise BuildError(
            f"{lessons_folder}: this folder has no notebook for the home page. "
            "Name the notebooks 00_start.py, 01_first_lesson.py and so on"
        )
    pages.append(_render_reference())

    files = _static_files()
    python = None
    if any(_needs_python(page) for page in pages):
        python = _get_python_or_warn(log)
    if python:
        files |= python.files

    template = TEMPLATES.get_template("page.html")
    for page in pages:
        if page.file_name in files:
            raise BuildError(f"{lessons_folder}: two pages would be named {page.file_name}. Rename one notebook")
        html = template.render(
            page=page,
            pages=pages,
            parts=contents.PART_TITLES,
            base_url=base_url,
            preview_image=PREVIEW_IMAGE,
            python=python if _needs_python(page) else None,
        )
        validate_page(html, source_name=page.notebook_name or page.file_name)
        files[page.file_name] = html.encode()
    return files


def _render_reference() -> SitePage:
    """Return the page that lists every item type and every rule."""
    template = TEMPLATES.get_template("reference.html")
    body = template.render(items=KNOWN_TYPES, rules=RULES.values(), grades=GRADES, ungraded=UNGRADED_RULES)
    return SitePage(
        file_name="reference.html",
        title="Reference",
        summary="Every item and rule, with its evidence.",
        body=Markup(body),
    )


def _static_files() -> dict[str, bytes]:
    """Return the files that do not depend on the lessons: the stylesheet, the scripts and the preview image."""
    css = str(stylesheet(page=True))
    files = {"course.css": minify_css(css).encode()}
    for script in sorted(assets.SITE.glob("*.js")):
        source = script.read_text(encoding="utf-8")
        files[script.name] = minify_js(source).encode()
    files[PREVIEW_IMAGE] = (assets.SITE / PREVIEW_IMAGE).read_bytes()
    return files


def _needs_python(page: SitePage) -> bool:
    """Tell whether the page takes a file or code from the reader. site/figures/own.html draws that form."""
    return 'class="own"' in page.body


def _get_python_or_warn(log: Callable[[str], None]) -> PythonBundle | None:
    """Return the Python for the pages. If it is unavailable, as with no network, warn and return None."""
    try:
        return get_bundle(log)
    except PythonUnavailableError as error:
        log(f"The site has no Python: {error}")
        log(
            "Pages that would check a reader's file or code will show a terminal command instead. "
            "To add Python, fix the problem and build again."
        )
        return None
