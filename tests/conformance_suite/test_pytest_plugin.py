"""The `ptc_conformance` fixture, in a pytest run of a user's own."""

import os
import shutil
import subprocess
import sys
import tomllib

import pytest
from support.paths import PLAIN_AGENT, ROOT

CALL = 'get_ticket({"id":"T1"})'


@pytest.mark.slow
def test_the_fixture_and_an_assertion_both_show_the_report(tmp_path):
    shutil.copy(PLAIN_AGENT, tmp_path)
    (tmp_path / "test_mine.py").write_text(f"""
import sys
from plain_agent import Agent
def test_the_plugin_is_light():
    assert not {{"ptc_lab", "pydantic"}} & set(sys.modules)
def test_good(ptc_conformance):
    ptc_conformance(Agent(), calls=[{CALL!r}], cases=["one"])
def test_bad(ptc_conformance):
    ptc_conformance(Agent(hosted=False), calls=[{CALL!r}])
def test_assertion():
    from ptc_lab import conformance
    report = conformance(Agent(names=[]), calls=[{CALL!r}])
    assert report.ok, str(report)
""")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    (plugin,) = project["entry-points"]["pytest11"].values()
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(ROOT / "src"), "PYTHONUTF8": "1"}
    command = [sys.executable, "-m", "pytest", "-p", plugin]
    shown = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, encoding="utf-8").stdout
    assert "2 failed, 2 passed" in shown and "never enables PTC" in shown
    assert "\nE         Case 'one' failed: the agent declares no tool named get_ticket" in shown
