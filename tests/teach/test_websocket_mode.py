"""Lesson 12's figures, drawn from the lesson's own cell and from edits of it."""

import re

import pytest
from markupsafe import Markup
from support.notebooks import lesson_file

from ptc_lab.cells import read_cells
from ptc_lab.standin import MODEL
from ptc_lab.standin.in_process_socket import ConnectionClosed
from ptc_lab.teach.figures import websocket_mode
from ptc_lab.teach.figures.loop_parts import answer, run_tool

KEEP_THE_OLD_ID = ("tools, history, None)", "tools, to_send, last_id)")
SEND_EVERYTHING = ("outputs, response.id", "history, None")


def run_cell(*edits):
    """Run the lesson's cell after these edits, and return the names that it defines."""
    cells = read_cells(lesson_file(12).read_text(encoding="utf-8"))
    code = next(cell.code for cell in cells if cell.name == "socket_loop")
    for old, new in edits:
        assert code.count(old) == 1
        code = code.replace(old, new)
    names = {"MODEL": MODEL, "ConnectionClosed": ConnectionClosed, "answer": answer, "run_tool": run_tool}
    exec(code, names)
    return names


def upload_text(*edits):
    names = run_cell(*edits)
    return Markup(websocket_mode.upload(lambda: names["agent"], lambda: names["PAUSES"]).html).striptags()


def uploaded_bytes(*edits):
    return [int(total.replace(",", "")) for total in re.findall(r"in all ([\d,]+)", upload_text(*edits))]


def drop(when, *edits):
    names = run_cell(*edits)
    panes = websocket_mode.render_drop(lambda: names["agent"], when)
    return panes["status"], Markup(panes["runs"].html).striptags()


def test_twice_the_pauses_upload_twice_the_bytes_on_a_socket_and_far_more_over_http():
    http, socket = uploaded_bytes()
    more_http, more_socket = uploaded_bytes(("PAUSES = 10", "PAUSES = 20"))
    assert 1.8 < more_socket / socket < 2.1
    assert more_http / http > 3
    assert socket < http / 3


@pytest.mark.parametrize(
    ("when", "ending", "drops"),
    [
        ("never", "finishes, with 1 order", 0),
        ("at pause 1", "starts over, with 2 orders", 2),
        ("at pause 2", "starts over, with 2 orders", 2),
        ("at every pause", "does not end, with 4 orders", 6),
    ],
)
def test_a_drop_repeats_the_order_with_openhands_parser_only(when, ending, drops):
    status, runs = drop(when)
    assert status == (
        f"With OpenHands' parser, the run {ending} placed. With the fixed parser, it finishes, with 1 order placed."
    )
    assert runs.count("The socket drops") == drops
    lossy, fixed = runs.split("The fixed parser")
    assert ("without the program" in lossy, "without the program" in fixed) == (drops > 0, False)


def test_the_prediction_agrees_with_the_figure():
    assert websocket_mode.reaction_to_a_drop() == "starts over"


def test_sending_the_whole_history_saves_nothing_and_shows_the_loss_without_a_drop():
    http, socket = uploaded_bytes(SEND_EVERYTHING)
    assert socket >= http
    assert "the run does not end" in drop("never", SEND_EVERYTHING)[0]


def test_the_old_id_is_refused_on_a_new_socket_unless_the_response_was_stored():
    status, runs = drop("at pause 1", KEEP_THE_OLD_ID)
    assert (status.count("is refused"), runs.count("not found")) == (2, 2)
    status, _ = drop("at pause 1", KEEP_THE_OLD_ID, ("store=False", "store=True"))
    assert status.count("finishes, with 1 order") == 2


@pytest.mark.parametrize(
    ("edit", "says"),
    [
        (("PAUSES = 10", "PAUSES = 1000"), "from 1 to 40"),
        (("PAUSES = 10", 'PAUSES = "ten"'), "from 1 to 40"),
        (("input=items", "input=[3]"), "refused request 1: request.input"),
        (('"response.completed"', '"done"'), "would wait here forever"),
        (("range(50)", "range(2)"), "ended after response 2, before the final message"),
    ],
)
def test_a_slip_gets_a_note_in_place_of_the_sizes(edit, says):
    assert says in upload_text(edit)


def test_a_loop_that_does_not_catch_the_drop_is_told_so():
    status, runs = drop("at pause 1", ("except ConnectionClosed", "except KeyError"))
    assert status.count("stops midway") == 2
    assert "Your code raised ConnectionClosed" in runs
