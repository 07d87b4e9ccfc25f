"""Lesson 8's figure."""

from openai import OpenAI

from ptc_lab import repairing
from ptc_lab.teach.figures import repair_demo


def run_with(programmatic):
    def connect(transport):
        return OpenAI(api_key="none", http_client=repairing(programmatic=programmatic, transport=transport))

    return repair_demo.run_through_repair(connect)


def test_the_figure_shows_what_the_repair_hides_keeps_and_puts_back():
    shown = run_with(["get_demand", "get_stock"])
    assert [set(step.changes) for step in shown.steps] == [
        {"allowed_callers", "programmatic_tool_calling"},
        {"program", "caller"},
        {"program", "caller"},
        {"caller"},
        {"program", "caller"},
        {"program_output"},
    ]
    assert "Keeps" not in shown.render(1)["flow"].html
    assert "<b>Hides</b> <code>program</code>" in shown.render(2)["flow"].html
    assert "<b>Puts back</b> <code>program</code>" in shown.render(3)["flow"].html
    assert "<b>Keeps</b> <code>program</code>" in shown.render(4)["flow"].html
    assert shown.run.order_count == 0


def test_with_no_tools_named_the_repair_changes_nothing():
    shown = run_with([])
    assert shown.steps and not any(step.changes for step in shown.steps)
    assert "falls back to direct calls" in shown.render(1)["status"]


def test_a_cell_from_release_0_2_0_still_gets_a_program():
    shown = run_with(["place_order", "get_stock"])
    assert "program" in shown.steps[1].changes
    assert "finishes, with 1 order placed" in shown.render(1)["status"]


def test_the_answers_to_the_predictions():
    assert repair_demo.first_items_for_agent() == ["reasoning", "function_call"]
    assert repair_demo.outcome_without_state() == "refused"


def test_a_misspelled_name_is_the_only_one_that_a_warning_names(caplog):
    run_with(["get_demand", "get_stok"])
    warnings = [message for message in caplog.messages if "no such tool" in message]
    assert warnings == ["programmatic names get_stok, but the request has no such tool"]
