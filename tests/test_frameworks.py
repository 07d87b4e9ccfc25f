"""The framework table: its classification, its data file and its failures. Nothing here installs a package."""

import json
import sys
from contextlib import suppress
from datetime import date
from pathlib import Path

import openai
import pytest

import ptc_lab
from ptc_lab import standin, today
from ptc_lab.contract import RULES

FOLDER = Path(__file__).parents[1] / "frameworks"
sys.path.insert(0, str(FOLDER))

import environments  # noqa: E402
import measure  # noqa: E402
import runs  # noqa: E402

PYTHON = Path(sys.executable)
RESULTS = json.loads(measure.RESULTS.read_text(encoding="utf-8"))
FINISHES = {
    "first_loss": None, "rule": None, "outcome": "finishes", "ours": False, "grade": "documented", "orders": 1,
    "requests": 3,
}  # fmt: skip


def classified(tmp_path, *, change=lambda items: items, declare=ptc_lab.to_tools, turns=4):
    """A loop that passes its history through `change` on the way out."""
    path, warehouse = tmp_path / "run.jsonl", standin.Warehouse()
    client, history = standin.client("order", record=path), []
    tools = {each.name: each for each in warehouse.tools()}
    with suppress(openai.BadRequestError):
        for _ in range(turns):
            sent = [{"role": "user", "content": "Order."}, *change(ptc_lab.to_input(history))]
            items = ptc_lab.parse_output(client.responses.create(model="m", input=sent, tools=declare(tools.values())))
            calls = [item for item in items if isinstance(item, ptc_lab.FunctionCall)]
            history += [*items, *(call.result(tools[call.name](**json.loads(call.arguments))) for call in calls)]
            if not calls:
                break
    return runs.classify(ptc_lab.read(path), orders=len(warehouse.orders))


def dropping(*types):
    return lambda items: [item for item in items if item["type"] not in types]


def without_caller(items):
    return [{key: value for key, value in item.items() if key != "caller"} for item in items]


def test_a_whole_replay_finishes(tmp_path):
    assert classified(tmp_path) == FINISHES


@pytest.mark.parametrize(
    ("change", "rule", "outcome", "ours", "grade", "orders"),
    [
        (dropping("program"), "program-dropped", "starts over", False, "recorded", 4),
        (
            lambda x: without_caller(dropping("program")(x)),
            "program-and-caller-dropped",
            "starts over",
            False,
            "assumed",
            4,
        ),
        (without_caller, "caller-lost", "refused", True, "assumed", 1),
        (dropping("reasoning"), "reasoning-dropped", "refused", False, "reported", 1),
    ],
)
def test_a_loss_gets_its_outcome_and_grade(tmp_path, change, rule, outcome, ours, grade, orders):
    run = classified(tmp_path, change=change)
    assert [run[key] for key in ("rule", "outcome", "ours", "grade", "orders")] == [rule, outcome, ours, grade, orders]
    assert run["first_loss"].startswith("request 2 lacks ")
    assert "_" not in run["first_loss"].replace("function_call", "")


def test_the_right_answer_without_a_program_is_not_a_pass(tmp_path):
    assert classified(tmp_path, declare=today.to_tools) == FINISHES | {"outcome": "direct calls"}


def test_direct_calls_name_the_half_of_the_declaration_that_is_missing(tmp_path):
    run = classified(tmp_path, declare=lambda tools: ptc_lab.to_tools(tools)[:-1])
    assert (run["outcome"], run["rule"], run["grade"]) == ("direct calls", "hosted-tool-missing", "assumed")


@pytest.mark.parametrize("fault", [{"turns": 2}, {"declare": lambda tools: ptc_lab.to_tools(tools)[:1]}])
def test_a_broken_driver_is_no_outcome(tmp_path, fault):
    with pytest.raises(ValueError, match="no outcome"):
        classified(tmp_path, **fault)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("driver", ["with_openai", "with_openai_agents"])
@pytest.mark.slow
def test_drivers_finish(driver, stream):
    assert runs.drive(PYTHON, [f"drivers/{driver}.py"], stream=stream) == FINISHES


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import json", "raise KeyError('early')", "early"),
        ("        break", "        raise KeyError('late')", "late"),
        ('"--stream" not in sys.argv', "False", "did not send stream=False"),
        ("print(response.output_text)", "pass", "did not print"),
    ],
)
@pytest.mark.slow
def test_a_driver_that_misbehaves_fails(tmp_path, old, new, message):
    script = tmp_path / "driver.py"
    script.write_text((FOLDER / "drivers/with_openai.py").read_text().replace(old, new))
    with pytest.raises(environments.Failure, match=message):
        runs.drive(PYTHON, [str(script)], stream=False)


def test_a_driver_sees_none_of_the_users_keys(tmp_path, monkeypatch):
    for name in ("OPENAI_API_KEY", "LANGSMITH_API_KEY"):
        monkeypatch.setenv(name, "a-real-key")
    (tmp_path / "show.py").write_text("import os; print(dict(os.environ))")
    shown = environments.succeeded(environments.execute(PYTHON, str(tmp_path / "show.py")))
    assert "OPENAI_API_KEY" in shown
    assert "a-real-key" not in shown


def test_a_remote_look_up_ends_the_driver(tmp_path):
    # Only the audit event is raised: nothing is looked up, even if the guard is broken.
    (tmp_path / "call.py").write_text("import sys; sys.audit('socket.getaddrinfo', 'example.invalid', 443, 0, 0, 0)")
    with pytest.raises(environments.Failure, match=r"before it reached example\.invalid"):
        environments.succeeded(environments.execute(PYTHON, str(tmp_path / "call.py")))


@pytest.fixture
def results(tmp_path, monkeypatch):
    path = tmp_path / "results.json"
    path.write_bytes(measure.RESULTS.read_bytes())
    monkeypatch.setattr(measure, "RESULTS", path)
    return path


@pytest.fixture
def installed(monkeypatch):
    monkeypatch.setattr(measure, "install", lambda *_, **__: (PYTHON, "99"))
    monkeypatch.setattr(measure, "drive", lambda *_, **__: FINISHES)


def test_a_failed_install_leaves_the_data_alone(results, tmp_path, monkeypatch):
    monkeypatch.setenv("UV", str(tmp_path / "no-uv"))
    with pytest.raises(SystemExit, match="unchanged"):
        measure.main([])
    assert json.loads(results.read_text()) == RESULTS


def test_a_subset_updates_only_its_rows(results, installed):
    measure.main(["litellm"])
    after = json.loads(results.read_text())
    changed = [new for old, new in zip(RESULTS["rows"], after["rows"], strict=True) if old != new]
    assert [(row["package"], row["version"], row["workaround"]) for row in changed] == [("litellm", "99", None)] * 2
    assert after["today_matches_openhands"] == RESULTS["today_matches_openhands"]


def test_a_mismatch_with_openhands_is_recorded_and_fails(results, installed, monkeypatch):
    monkeypatch.setattr(measure.parity, "compare", lambda _: (7, ["a difference"]))
    with pytest.raises(SystemExit, match="a difference"):
        measure.main(["openhands-sdk"])
    assert json.loads(results.read_text())["today_matches_openhands"]["matches"] is False


def test_the_data_file_has_its_shape():
    assert list(RESULTS) == ["scenario", "today_matches_openhands", "rows"]
    shape = {key: type(value) for key, value in RESULTS["today_matches_openhands"].items()}
    assert shape == {"version": str, "date": str, "cases": int, "matches": bool}
    assert RESULTS["today_matches_openhands"]["matches"]
    assert [row["name"] for row in RESULTS["rows"]] == [each["name"] for each in measure.CATALOG]


@pytest.mark.parametrize("framework", measure.CATALOG, ids=lambda each: each["name"])
def test_each_row_agrees_with_the_catalog_and_the_rules(framework):
    row = next(row for row in RESULTS["rows"] if row["name"] == framework["name"])
    assert row["sample"]["output"][1]["type"] == "program" and row["sample"]["input"][-1]["output"]
    assert framework["install"][0].endswith(f"=={row['version']}"), "move the pin in catalog.toml"
    assert (row["driver"], row["loop"]) == (framework["driver"], framework["loop"])
    assert "ptc_lab" not in (FOLDER / row["driver"]).read_text()
    date.fromisoformat(row["date"])
    for run in (row["plain"], row["streamed"]):
        assert run.keys() == FINISHES.keys()
        assert run["grade"] == ("assumed" if run["ours"] else RULES[run["rule"]].grade if run["rule"] else "documented")
        assert bool(run["first_loss"]) == (run["outcome"] in ("starts over", "refused"))
        assert (run["orders"] > 1) == (run["outcome"] == "starts over")
    if row["workaround"]:
        assert row["workaround"] == {"text": framework["workaround"]["text"], "plain": FINISHES, "streamed": FINISHES}
