"""Lesson 13's figures, with the lesson's own loop and the edits that it suggests."""

import pytest
from support.reader_cells import cell_code, edit, run_cell, words

from ptc_lab.teach.figures import subagents


def last_state(*changes, programs=False):
    names = run_cell(edit(cell_code(13, "multi_agent_loop"), *changes))
    runs = subagents.watch(lambda: names["agent"])
    panes = subagents.render_response(runs[programs], subagents.count_steps(runs))
    return f"{panes['status']} {words(panes['lanes'])}"


@pytest.mark.parametrize("programs", [False, True])
@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ((), 'Response 2 ends the turn. Your loop returned the root agent\'s answer: "We have fewer bolts."'),
        ((' == "function_call"]', '.endswith("_call")]'), "only the server may answer a multi_agent_call"),
        (("is_root and item", "item"), 'returned "12 bolts are in stock." That is not the root agent\'s'),
        (('"enabled": True', '"enabled": True, "max_concurrent_subagents": 1'), "Response 3 ends the turn"),
        (('"enabled": True', '"enabled": False'), "the script spawns subagents next"),
        (("range(10)", "range(1)"), "sent no output for its call"),
        (("range(10)", "range(0)"), "Your code sent no request"),
        (('return item["content"][0]["text"]', "return"), "did not return the root agent's final message"),
        (("run_tool(call, functions)", '{"units": 1}'), "Your loop did not run get_stock"),
        (("run_tool(call, functions)", "7"), "Your loop did not run get_stock"),
    ],
)
def test_the_figure_says_what_the_loop_did(changes, says, programs):
    assert says in last_state(*changes, programs=programs)


def test_output_text_joins_the_messages_of_all_agents():
    assert subagents.messages_in_output_text() == ["/root/bolts", "/root/nuts", "/root"]


def test_openhands_parser_gets_the_next_request_refused():
    panes = subagents.render_parsers(1)
    assert panes["status"] == "OpenHands' parser keeps 3 of the 16 items. Then, on the stand-in, the run is refused."


def test_openhands_parser_shows_the_user_what_the_subagents_wrote():
    lossy, fixed = words(subagents.render_parsers(2)["parsers"]).split("The fixed parser")
    assert "no agent 12 bolts are in stock. 140 nuts are in stock. We have fewer bolts. shown to the user" in lossy
    assert "/root We have fewer bolts. shown to the user" in fixed
    assert "✕" not in fixed
