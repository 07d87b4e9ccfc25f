"""The framework table: its runs, its data file, its recipes and its failures. Nothing here installs a package."""

import json
import re
import shlex
import subprocess
import sys
from contextlib import nullcontext
from datetime import date
from pathlib import Path

import pytest
from click.testing import CliRunner
from support.paths import ROOT
from support.processes import PTC_LAB

from ptc_lab import cli
from ptc_lab.contract import RULES
from ptc_lab.teach.figures import framework_table

sys.path.insert(0, str(ROOT / "frameworks"))

import environments
import measure
import runs

ENVIRONMENT = Path(sys.prefix)
RESULTS = framework_table.load_results()
RECIPES = {each.command_name: each for each in measure.CATALOG}
FINISHES = {"outcome": "finished", "failed": [], "grade": "documented", "rule": None, "first_loss": None}


def measure_edited(tmp_path, old, new, setup="as_is", flow="second turn", name="openai"):
    """Run a recipe with one edit, and return the run's entry for the results."""
    script, source = tmp_path / "agent.py", RECIPES[name].path.read_text()
    assert old in source
    script.write_text(source.replace(old, new))
    with environments.script_runner(ENVIRONMENT, script) as run_script:
        return runs.measure_run(run_script, RECIPES[name], setup=setup, flow=flow, mode="plain")


@pytest.mark.slow
def test_a_loss_gets_its_outcome_and_grade(tmp_path):
    run = measure_edited(tmp_path, '["call_id", "caller"]', '["call_id"]')
    assert [run[key] for key in ("outcome", "rule", "grade")] == ["refused", "caller-lost", "assumed"]
    assert run["failed"] == ["several"] and "_" not in run["first_loss"]


@pytest.mark.slow
def test_a_result_without_the_field_that_the_program_reads_fails(tmp_path):
    run = measure_edited(tmp_path, '"units": 12', '"count": 12', setup="repaired")
    assert (run["outcome"], run["grade"]) == ("field-missing", None)


@pytest.mark.slow
def test_the_line_for_openai_agents_needs_its_schemas(tmp_path):
    with_schemas = '{"place_order": Order, "get_stock": Stock}'
    names_only = '["place_order", "get_stock"]'
    run = measure_edited(tmp_path, with_schemas, names_only, setup="repaired", name="openai-agents")
    assert (run["outcome"], run["grade"]) == ("unparsable", None)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import json", "import no_such_module", "imports"),
        ("MODEL, TURNS =", "raise KeyError('early')\nMODEL, TURNS =", "early"),
        ("OpenAI(), PTC_TOOLS", "OpenAI(), TOOLS", "never enables PTC"),
        ('"--stream" not in sys.argv', "False", "not every request was plain"),
        ('"--again" in sys.argv', "False", "ran 1 times, not 2"),
        ("print(converse", "(converse", "did not print"),
    ],
)
@pytest.mark.slow
def test_a_recipe_that_misbehaves_is_no_result(tmp_path, old, new, message):
    with pytest.raises(environments.MeasurementError, match=message):
        measure_edited(tmp_path, old, new)


@pytest.mark.slow
def test_the_line_carries_an_approval_to_a_new_process():
    recipe = RECIPES["openai-agents"]
    with environments.script_runner(ENVIRONMENT, recipe.path) as run_script:
        assert runs.measure_run(run_script, recipe, setup="repaired", flow="approval", mode="streamed") == FINISHES


@pytest.mark.slow
def test_a_printed_recipe_passes_the_commands_in_its_comment(tmp_path):
    text = CliRunner().invoke(cli.main, ["recipe", "openai"]).output
    (tmp_path / "with_openai.py").write_text(text)
    commands = re.findall(r"ptc-lab test (.*) -- python (.*)", text)
    assert len(commands) == 2
    for options, arguments in commands:
        test = [*PTC_LAB, "test", "--case", "several"]
        agent = [sys.executable, *arguments.split()]
        subprocess.run([*test, *shlex.split(options), "--", *agent], cwd=tmp_path, check=True)


@pytest.mark.slow
def test_openai_agents_finishes_every_case_on_a_socket():
    recipe = RECIPES["openai-agents"]
    with environments.script_runner(ENVIRONMENT, recipe.path) as run_script:
        assert runs.measure_run(run_script, recipe, setup=runs.SOCKET_SETUP, flow="task", mode="plain") == FINISHES


def test_recipes_are_listed_and_an_unknown_name_is_refused():
    listed = CliRunner().invoke(cli.main, ["recipe"]).output
    assert [line.split()[0] for line in listed.splitlines()] == list(RECIPES)
    unknown = CliRunner().invoke(cli.main, ["recipe", "../catalog.toml"])
    assert unknown.exit_code == 2 and "pydantic-ai" in unknown.output


def test_a_recipe_sees_none_of_the_users_keys(tmp_path, monkeypatch):
    for name in ("OPENAI_API_KEY", "LANGSMITH_API_KEY"):
        monkeypatch.setenv(name, "a-real-key")
    (tmp_path / "show.py").write_text("import os; print(dict(os.environ))")
    shown = environments.require_success(environments.run_once(ENVIRONMENT, tmp_path / "show.py"))
    assert "OPENAI_API_KEY" in shown
    assert "a-real-key" not in shown


def test_a_remote_look_up_ends_the_recipe(tmp_path):
    # Only the audit event is raised: nothing is looked up, even if the guard is broken. The address is
    # a loopback one that the guard does not list.
    (tmp_path / "call.py").write_text("import sys; sys.audit('socket.getaddrinfo', '127.0.0.2', 443, 0, 0, 0)")
    with pytest.raises(environments.MeasurementError, match=r"before it reached 127\.0\.0\.2"):
        environments.require_success(environments.run_once(ENVIRONMENT, tmp_path / "call.py"))


@pytest.fixture
def results(tmp_path, monkeypatch):
    path = tmp_path / "results.json"
    path.write_bytes(measure.RESULTS.read_bytes())
    monkeypatch.setattr(measure, "RESULTS", path)
    return path


@pytest.fixture
def installed(monkeypatch):
    monkeypatch.setattr(measure, "install", lambda *_, **__: environments.Installation(ENVIRONMENT, "99"))
    monkeypatch.setattr(measure, "script_runner", lambda *_: nullcontext())
    monkeypatch.setattr(measure, "record_sample", lambda _: {})
    monkeypatch.setattr(measure, "measure_run", lambda *_, **__: FINISHES)


def test_a_failed_install_leaves_the_data_alone(results, tmp_path, monkeypatch):
    monkeypatch.setenv("UV", str(tmp_path / "no-uv"))
    with pytest.raises(SystemExit, match="unchanged"):
        measure.main([])
    assert json.loads(results.read_text()) == RESULTS


def test_a_subset_updates_only_its_rows(results, installed):
    measure.main(["litellm"])
    after = json.loads(results.read_text())
    changed = [new for old, new in zip(RESULTS["rows"], after["rows"], strict=True) if old != new]
    assert [(row["name"].split()[0], row["version"]) for row in changed] == [("litellm", "99")] * 2
    assert after["today_matches_openhands"] == RESULTS["today_matches_openhands"]


def test_a_mismatch_with_openhands_is_recorded_and_fails(results, installed, monkeypatch):
    monkeypatch.setattr(measure.parity, "compare", lambda _: (7, ["a difference"]))
    with pytest.raises(SystemExit, match="a difference"):
        measure.main(["openhands-sdk"])
    assert json.loads(results.read_text())["today_matches_openhands"]["matches"] is False


def test_a_client_that_fails_when_repaired_leaves_the_data_alone(results, installed, monkeypatch):
    monkeypatch.setattr(measure, "measure_run", lambda *_, **__: FINISHES | {"failed": ["late"]})
    with pytest.raises(SystemExit, match="does not finish with the repair"):
        measure.main(["tessaract"])
    assert json.loads(results.read_text()) == RESULTS


def test_the_data_file_has_its_shape():
    assert list(RESULTS) == ["calls", "fields", "today_matches_openhands", "rows"]
    assert (RESULTS["calls"], RESULTS["fields"]) == (runs.TEST_CALLS, runs.FIELDS)
    shape = {key: type(value) for key, value in RESULTS["today_matches_openhands"].items()}
    assert shape == {"version": str, "date": str, "cases": int, "matches": bool}
    assert RESULTS["today_matches_openhands"]["matches"]
    assert [row["name"] for row in RESULTS["rows"]] == [each.name for each in measure.CATALOG]


@pytest.mark.parametrize("row", RESULTS["rows"], ids=lambda row: row["name"])
def test_each_row_agrees_with_the_catalog_and_the_rules(row):
    recipe = RECIPES[row["recipe"]]
    assert row["sample"]["output"][1]["type"] == "program" and row["sample"]["input"][-1]["output"]
    assert recipe.install[0].endswith(f"=={row['version']}"), "move the pin in catalog.toml"
    assert (row["loop"], row["limit"]) == (recipe.loop, recipe.limit)
    date.fromisoformat(row["date"])
    every = {
        setup: [run for modes in row[setup].values() for run in modes.values()] for setup in runs.setups_of(recipe)
    }
    assert all(len(each) == 2 * len(runs.flows_of(recipe)) for each in every.values())
    assert all(run["grade"] == RULES[run["rule"]].grade for run in every["as_is"] if run["rule"])
    assert all(run == FINISHES for run in every["repaired"])
    assert any(run["failed"] for run in every["as_is_proxied"]) == bool(recipe.limit)


@pytest.mark.parametrize("row", RESULTS["rows"], ids=lambda row: row["name"])
def test_the_line_to_copy_is_the_one_that_ran(row):
    recipe, (_, text) = RECIPES[row["recipe"]], framework_table.repair_lines()[row["name"]]
    source = "\n".join(line.strip() for line in recipe.path.read_text().splitlines())
    assert f"\n{row['line']}\n" in source
    assert text.replace("get_demand", "place_order").replace("Demand", "Order").endswith(row["line"])
    assert "place_order" not in text and "ptc.db" in text
    assert row["line"] == recipe.line, "measure the row again"
    assert ("ptc-lab proxy" in text) != ("repairing(" in text)


@pytest.mark.parametrize("recipe", measure.CATALOG, ids=lambda recipe: recipe.name)
def test_the_line_to_copy_has_the_imports_of_its_recipe(recipe):
    recipe_imports = [set(re.findall(r"[\w@/.-]+", line)) for line in recipe.path.read_text().splitlines()]
    for statement in recipe.imports:
        assert statement in recipe.snippet
        assert any(set(re.findall(r"[\w@/.-]+", statement)) <= words for words in recipe_imports)
    for name in re.findall(r"\b(ptc_lab|litellm|LLM|\w*OpenAI\w*)[.(]", recipe.line):
        assert name in " ".join(recipe.imports).split()


def test_the_line_for_vercel_states_its_condition():
    assert "// Leave out its own PTC settings" in RECIPES["vercel-ai"].snippet
