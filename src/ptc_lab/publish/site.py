"""Build the static site: a page for each lesson, the reference page, and the scripts and styles that they load."""

import re
from collections.abc import Callable
from pathlib import Path

from markupsafe import Markup

from .. import assets, contents
from ..checker.findings import UNGRADED_RULES
from ..contract import GRADES, RULES
from ..report.markup import TEMPLATES, stylesheet
from ..report.minify import minify_js
from ..wire.responses import KNOWN_TYPES
from .browser_python import PythonBundle, get_bundle, text_as_script
from .errors import BuildError, PythonUnavailableError
from .notebook_to_html import SitePage, render_lesson
from .output_folder import write_site
from .validate_page import validate_page

HOME_PAGE = "index.html"
PREVIEW_IMAGE = "preview.png"
"""The image that a chat or a social network shows for a link to the site."""

_CELL_PARTS = ["highlight.js", "editor.js", "saved_cells.js", "cells.js"]
_FORM_PARTS = ["user_input.js", "user_input_files.js"]
_SCRIPTS = {
    "theme.js": ["theme.js"],
    "course.js": ["common.js", "exercises.js", "explorable.js", "course.js"],
    "quiz.js": ["quiz.js"],
    "cells.js": ["python.js", *_CELL_PARTS],
    "form.js": ["python.js", *_FORM_PARTS],
    "cells_and_form.js": ["python.js", *_CELL_PARTS, *_FORM_PARTS],
}
"""Each script of the built site, and the files in site/ that it joins. One file compresses better than several."""

_FOLDER_URL = re.compile(r"https?://[^\s/?#@]+(/[^\s?#]*)?")
"""A host and an optional path, with no user name, query or fragment."""
_REPO_URL = re.compile(r"https?://[\w.:-]+(/[\w.~%+/-]*)?", re.ASCII)
"""The same, with only characters that are safe in the `git clone` command that the pages show."""


def build(
    out: Path = Path("_site"),
    lessons: Path | None = None,
    *,
    url: str | None = None,
    repo: str | None = None,
    log: Callable[[str], None] = print,
) -> Path:
    """Build the site into the folder `out`, and return the path of its home page.

    `lessons` is a folder of notebooks, by default the course's. `url` is where the site will be published, which only
    link previews need. `repo` is the address at which readers can get the code. `log` receives
    each progress message and warning.

    Every file is rendered before any is written, so a `BuildError` leaves the previous site in place.
    """
    base_url = _normalize_base_url(url)
    files = _render_site(lessons or assets.LESSONS, log, base_url=base_url, repo_url=_checked_repo_url(repo))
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


def _checked_repo_url(url: str | None) -> str:
    """Return the repository's address, or an empty string if none was given."""
    if url is None:
        return ""
    if not _REPO_URL.fullmatch(url):
        raise BuildError("--repo: expected a web address with no user name, such as https://example.com/you/ptc-lab")
    return url.rstrip("/")


def _render_site(lessons_folder: Path, log: Callable[[str], None], *, base_url: str, repo_url: str) -> dict[str, bytes]:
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
    if any(page.has_cells or page.has_file_form for page in pages):
        python = _get_python_or_warn(log)
    worker_script, worker_payload = text_as_script(_minified_script("python_worker.js"), prefix="worker")
    if python:
        files |= python.files | {worker_script: worker_payload}

    template = TEMPLATES.get_template("page.html")
    for page in pages:
        if page.file_name in files:
            raise BuildError(f"{lessons_folder}: two pages would be named {page.file_name}. Rename one notebook")
        lesson_script = ""
        if python and page.has_cells:
            lesson_script, script = text_as_script(page.notebook_text, prefix="cells")
            files[lesson_script] = script
        html = template.render(
            page=page,
            pages=pages,
            parts=contents.PART_TITLES,
            base_url=base_url,
            preview_image=PREVIEW_IMAGE,
            repo_url=repo_url,
            python=python if page.has_cells or page.has_file_form else None,
            lesson_script=lesson_script,
            worker_script=worker_script,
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
    files = {"course.css": stylesheet(page=True).encode()}
    for name, parts in _SCRIPTS.items():
        files[name] = "\n".join(_minified_script(part) for part in parts).encode()
    files[PREVIEW_IMAGE] = (assets.SITE / PREVIEW_IMAGE).read_bytes()
    return files


def _minified_script(name: str) -> str:
    return minify_js((assets.SITE / name).read_text(encoding="utf-8"))


def _get_python_or_warn(log: Callable[[str], None]) -> PythonBundle | None:
    """Return the Python for the pages. If it is unavailable, as with no network, warn and return None."""
    try:
        return get_bundle(log)
    except PythonUnavailableError as error:
        log(f"The site has no Python: {error}")
        log(
            "Its cells cannot be run, and its forms for checking a file show a terminal command instead. "
            "To add Python, fix the problem and build again."
        )
        return None
