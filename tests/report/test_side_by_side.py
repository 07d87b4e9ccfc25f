"""The side-by-side of OpenHands' parser and the fixed one: what it says is lost, and which lines it marks."""

import re

import pytest
from markupsafe import Markup
from support import CALLER, P, R, call, message

from ptc_lab import check, standin, today
from ptc_lab.report import side_by_side
from ptc_lab.report.comparison import compare_client_request, compare_response, compare_run
from ptc_lab.report.parser_excerpts import parsing_excerpts, tool_output_excerpts
from ptc_lab.teach.experiments import trial

PTC = ["direct", "programmatic"]
RUNS = [("order", PTC, 1), ("order", PTC, 2), ("order", PTC, 3), (standin.lowest(2), PTC, 1), ("order", None, 1)]


def marked(figure):
    lines = re.findall(r'class="line marked"[^>]*>(.*?)\n</span>', figure.html)
    return [Markup(line).striptags() for line in lines]


@pytest.mark.parametrize(("scenario", "callers", "number"), RUNS)
def test_every_fixed_request_shown_is_accepted_and_goes_on(scenario, callers, number):
    run = trial(scenario, callers=callers)
    comparison = compare_run(run.transcript, number)
    fixed = comparison.request(comparison.sides[1])
    body = {**run.transcript[0]["request"], "input": fixed}
    output = standin.client(scenario).post("/responses", body=body, cast_to=object)["output"]
    expected = run.outputs[number % len(run.outputs)]  # after the end, a new task starts
    assert [item["type"] for item in output] == [item["type"] for item in expected]
    assert side_by_side.next_requests(comparison).html.split("The fixed parser")[1].count('class="card') == len(fixed)
    assert comparison.sides[1].headline == "loses nothing"


def test_todays_history_lacks_what_it_lost_earlier():
    old = compare_run(trial("order").transcript, 2).sides[0]
    assert [item.original["type"] for item in old.earlier_items if not item.sent_back] == ["program"]
    assert old.headline == "loses program and caller"
    ending = compare_run(trial("order").transcript, 3).sides[0]
    assert [item.verdict for item in ending.response_items] == ["dropped", "loses id and phase"]


@pytest.mark.parametrize(
    "name", ["lingua/ptc-ok/followup-response.json", "vercel-ai/ptc-sequential/programmatic-tool-calling.3.json"]
)
def test_a_real_final_response_is_summed_up_by_its_dropped_program_output(recorded, name):
    comparison = compare_response(recorded(name))
    todays_side, fixed_side = comparison.sides
    assert todays_side.summary == "OpenHands' parser loses program_output. It also loses id and phase."
    assert [item.loss_level for item in todays_side.response_items] == ["error", "warning"]
    assert "✕ It loses program_output." in side_by_side.diagram(comparison).html
    assert fixed_side.summary == "The fixed parser loses nothing."


@pytest.mark.parametrize(("scenario", "callers"), [("order", PTC), ("late", PTC), ("lowest", PTC), ("order", None)])
def test_each_response_alone_gets_the_severity_that_the_checker_gives_it_in_its_run(scenario, callers):
    run = trial(scenario, callers=callers)
    for index, output in enumerate(run.outputs):
        comparison = compare_response(output)
        sent_back = today.to_input(today.parse_output(output))
        if not sent_back:
            # The next request is the last one again. To the checker, that is a retry, and says nothing about the loss.
            assert comparison.sides[0].summary == "OpenHands' parser loses program_output."
            continue
        for item in list(sent_back):
            if item["type"] == "function_call":
                sent_back.append({"type": "function_call_output", "call_id": item["call_id"], "output": "{}"})
        request = run.request(index + 1)
        next_request = {**request, "input": request["input"] + sent_back}
        findings = check([*run.transcript[: index + 1], {"request": next_request, "response": None}])

        severities = {finding.severity for finding in findings if finding.rule.detect}
        expected = "error" if "error" in severities else "warning" if severities else "whole"
        assert comparison.sides[0].loss_level == expected, output


def test_a_dropped_item_is_named_before_a_lost_field():
    todays_side, _ = compare_response([message(phase="final_answer"), {"type": "new", "id": "new_1"}]).sides
    assert todays_side.headline == "loses new, id and phase"


def test_a_drop_that_the_checker_allows_is_named_but_is_no_warning():
    program_output = {"type": "program_output", "id": "cmo_1", "call_id": P["call_id"], "result": "1"}
    comparison = compare_response([P, program_output | {"status": "completed"}, message(phase="final_answer")])
    todays_side, _ = comparison.sides
    program = todays_side.response_items[0]
    assert (program.verdict, program.loss_level) == ("dropped (allowed)", "whole")
    sentence = "It drops program and program_output, which the checker allows here."
    assert sentence in todays_side.summary
    assert sentence in side_by_side.diagram(comparison).html


def test_a_harmless_loss_is_named_but_not_marked():
    comparison = compare_run(trial("order", callers=None).transcript, 1)
    todays_side, _ = comparison.sides
    assert [item.verdict for item in todays_side.response_items] == [
        "loses only its empty content (harmless)",
        "loses only status (harmless)",
    ]
    assert (todays_side.headline, todays_side.loss_level) == ("loses nothing that the checker reports", "whole")
    assert "<del" not in side_by_side.next_requests(comparison).html


def test_a_reference_is_not_called_whole_or_lost():
    reference = {"type": "item_reference", "id": P["id"]}
    side, _ = compare_client_request("A client", [P], [reference]).sides
    assert [item.verdict for item in side.response_items] == ["sent as an item_reference"]
    assert side.headline == "loses nothing"


@pytest.mark.parametrize(
    ("number", "card_counts"),
    [
        (1, [1, 2, 3, 4, 5]),  # the user's message, then one item at each step, then the tool output
        (2, [5, 6, 7]),
        (3, [7, 8, 10]),  # the last step also adds the user's next message
    ],
)
def test_the_request_grows_with_the_steps(number, card_counts):
    comparison = compare_run(trial("order").transcript, number)
    for step, card_count in enumerate(card_counts):
        requests = side_by_side.panes_at_step(comparison, step)["requests"].html
        assert requests.count('class="card') == 2 * card_count
        assert ("so far" in requests) == (step < side_by_side.last_step(comparison))
    assert requests == side_by_side.next_requests(comparison).html


def test_only_lines_that_run_are_marked():
    assert marked(parsing_excerpts(P))[0].startswith("continue")
    assert marked(parsing_excerpts(call()))[0].startswith("calls.append")
    assert marked(parsing_excerpts(None)) == []
    test = "if self.caller is not None:"
    assert marked(tool_output_excerpts({})) == [test, test]
    assert marked(tool_output_excerpts({"caller": CALLER})) == [test, test, 'fields["caller"] = self.caller']


@pytest.mark.parametrize(
    "output",
    [
        [],
        [call(caller=CALLER), message(), R, message(), P],
        [R, R, call(), call()],
        [{"type": "new", "call_id": "c"}],
        [call(n) for n in range(60)],
    ],
)
def test_the_figure_draws_any_response_at_every_step(output):
    comparison = compare_response(output)
    steps = range(side_by_side.last_step(comparison) + 1)
    assert all(
        "The fixed parser" in side_by_side.panes_at_step(comparison, step)["flow"].html
        for step in (*steps[:6], steps[-1])
    )
    assert side_by_side.panes_at_step(comparison, len(steps)) is None
