"""How the build gets Python for the pages. No test here reaches a package index, beyond the first build of the site."""

import os
import re
import shutil
import tomllib

import pytest
from support.paths import ROOT
from support.processes import free_port

from ptc_lab.publish import browser_python, build
from ptc_lab.publish.browser_python import downloads

NOTEBOOK = """import marimo
app = marimo.App()
@app.cell
def _():
    from ptc_lab.teach import Figure, prose
    from ptc_lab.teach.figures import user_files
    Figure(prose("# Home").html + user_files.draw_check_form([]).html)
"""


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """An empty cache, and package clients that find nobody at home."""
    usual, nobody = downloads.cache(), f"http://127.0.0.1:{free_port()}/"
    settings = {"PTC_LAB_CACHE": tmp_path / "cache", "PIP_INDEX_URL": nobody, "PIP_CONFIG_FILE": os.devnull}
    settings |= {"PIP_FIND_LINKS": "", "PIP_EXTRA_INDEX_URL": "", "npm_config_registry": nobody, "NO_PROXY": "*"}
    for name, value in (settings | {"npm_config_cache": tmp_path / "npm"}).items():
        monkeypatch.setenv(name, str(value))
    return usual


def test_the_wheels_are_those_that_the_library_is_tested_with():
    locked = {each["name"]: each for each in tomllib.loads((ROOT / "uv.lock").read_text())["package"]}
    pins = re.findall(r"(\S+)==(\S+) --hash=(\S+)", (downloads.HERE / "wheels.txt").read_text())
    assert len(pins) == 9
    for name, version, digest in pins:
        assert locked[name]["version"] == version and digest in [each["hash"] for each in locked[name]["wheels"]]


def test_every_part_has_its_licence_in_the_site(site):
    headings = re.findall(r"^======== (\w+)", (site / "python-licences.txt").read_text(encoding="utf-8"), re.MULTILINE)
    assert {"Pyodide", "CPython", "Emscripten", *(each.name.split("-")[0] for each in downloads.wheels())} <= {
        *headings
    }


def test_packed_again_from_the_cache_with_no_network_it_has_the_same_bytes(site, offline, tmp_path):
    shutil.copytree(offline, tmp_path / "cache")
    for each in (tmp_path / "cache").glob("runtime-*.zip"):
        each.write_bytes(each.read_bytes()[:1000])
    said = []
    assert browser_python.runtime(said.append).files == {each.name: each.read_bytes() for each in site.glob("python-*")}
    assert browser_python.runtime(said.append) and len(said) == 1


def test_with_no_network_and_no_cache_the_rest_is_built_and_the_page_says_so(offline, tmp_path, browser):
    (tmp_path / "00_start.py").write_text(NOTEBOOK)
    said = []
    home = build(tmp_path / "out", tmp_path, say=said.append)
    assert "The site has no Python: could not download the wheels" in "\n".join(said)
    with browser.new_page() as page:
        page.goto(home.as_uri())
        assert "built without Python. In a terminal, ptc-lab check FILE" in page.inner_text(".own")
        assert not page.locator(".own button:visible").count()


def test_a_download_with_another_hash_is_not_kept(offline, tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "node_and_npm", lambda: ([], []))
    monkeypatch.setattr(downloads, "run", lambda _, __, folder: (folder / "pyodide.tgz").write_text("something else"))
    with pytest.raises(browser_python.MissingError, match="pinned hash"):
        downloads.pyodide()
    assert not list((tmp_path / "cache" / "pyodide").iterdir())
