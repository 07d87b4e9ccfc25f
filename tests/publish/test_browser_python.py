"""How the build gets Python for the pages. No test here reaches a package index, beyond the first build of the site."""

import os
import re
import shutil
import tomllib

import pytest
from support.paths import ROOT
from support.processes import free_port, modules_loaded_by

from ptc_lab import contents
from ptc_lab.cells import read_cells
from ptc_lab.publish import build
from ptc_lab.publish.browser_python import downloads, get_bundle
from ptc_lab.publish.browser_python.packing import collect_library_files
from ptc_lab.publish.errors import PythonUnavailableError

NOTEBOOK_THAT_NEEDS_PYTHON = """import marimo
app = marimo.App()
@app.cell
def _():
    from ptc_lab.teach import Figure, prose
    from ptc_lab.teach.figures import user_files
    Figure(prose("# Home").html + user_files.draw_check_form([]).html)
"""


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """Switch to an empty cache, and point pip and npm at a closed port. The fixture's value is the usual cache."""
    usual_cache = downloads.cache_folder()
    closed_port = f"http://127.0.0.1:{free_port()}/"
    variables = {
        "PTC_LAB_CACHE": tmp_path / "cache",
        "PIP_INDEX_URL": closed_port,
        "PIP_EXTRA_INDEX_URL": "",
        "PIP_FIND_LINKS": "",
        "PIP_CONFIG_FILE": os.devnull,
        "npm_config_registry": closed_port,
        "npm_config_cache": tmp_path / "npm",
        "NO_PROXY": "*",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    return usual_cache


def test_the_wheels_are_those_that_the_library_is_tested_with():
    lock = tomllib.loads((ROOT / "uv.lock").read_text())
    locked_packages = {package["name"]: package for package in lock["package"]}
    pins = re.findall(
        r"(\S+)==(\S+) --hash=(\S+)", downloads.WHEEL_PINS.read_text() + downloads.LESSON_WHEEL_PINS.read_text()
    )
    assert len(pins) == 22
    for name, version, digest in pins:
        package = locked_packages[name]
        assert package["version"] == version
        assert digest in [wheel["hash"] for wheel in package["wheels"]]


def test_every_part_has_its_licence_in_the_site(site):
    licences = (site / "python-licences.txt").read_text(encoding="utf-8")
    headings = set(re.findall(r"^======== (\w+)", licences, re.MULTILINE))
    wheels = downloads.get_wheels(downloads.WHEEL_PINS) + downloads.get_wheels(downloads.LESSON_WHEEL_PINS)
    wheel_names = {wheel.name.split("-")[0] for wheel in wheels}
    assert {"Pyodide", "CPython", "Emscripten", "quickjs"} <= headings
    assert wheel_names <= headings


def test_a_damaged_bundle_is_packed_again_with_no_network_and_has_the_same_bytes(site, offline, tmp_path):
    cache = shutil.copytree(offline, tmp_path / "cache")
    for bundle in cache.glob("runtime-*.zip"):
        bundle.write_bytes(bundle.read_bytes()[:1000])
    files_in_site = {path.name: path.read_bytes() for path in site.glob("python-*")}

    messages = []
    packed = get_bundle(messages.append)
    assert packed.files == files_in_site

    assert get_bundle(messages.append) == packed
    assert len(messages) == 1, "the second call should have used the cache"


def test_with_no_network_and_no_cache_the_rest_is_built_and_the_page_says_so(offline, tmp_path, browser):
    (tmp_path / "00_start.py").write_text(NOTEBOOK_THAT_NEEDS_PYTHON)
    messages = []
    home = build(tmp_path / "out", tmp_path, log=messages.append)
    assert "The site has no Python: could not download the wheels" in "\n".join(messages)
    with browser.new_page() as page:
        page.goto(home.as_uri())
        assert "built without Python. In a terminal, ptc-lab check FILE" in page.inner_text(".own")
        assert page.locator(".own button:visible").count() == 0


def test_a_download_with_another_hash_is_not_kept(offline, tmp_path, monkeypatch):
    def download_something_else(command, *, purpose, cwd):
        (cwd / "pyodide.tgz").write_text("something else")

    monkeypatch.setattr(downloads, "get_node", lambda: downloads.NodeCommands(node=[], npm=[]))
    monkeypatch.setattr(downloads, "run_command", download_something_else)
    with pytest.raises(PythonUnavailableError, match="pinned hash"):
        downloads.get_npm_package(downloads.PYODIDE)
    assert list((tmp_path / "cache" / "npm").iterdir()) == []


def test_a_page_has_every_module_of_ours_that_a_lesson_imports():
    first_cells = [read_cells(lesson.notebook.read_text(encoding="utf-8"))[0].code for lesson in contents.lessons()]
    loaded = modules_loaded_by("\n".join(["import ptc_lab.page.tasks", *first_cells]))
    packed = {name.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for name in collect_library_files()}
    assert {name for name in loaded if name.startswith("ptc_lab")} <= packed
