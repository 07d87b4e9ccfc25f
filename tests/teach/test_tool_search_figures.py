"""Lesson 11's figures, for the lesson's tools and for edits of them."""

import pytest
from markupsafe import Markup
from support.notebooks import lesson_file

from ptc_lab.cells import read_cells
from ptc_lab.teach.figures import tool_search
from ptc_lab.teach.figures.tool_search import AFTER_SEARCH, BEFORE_SEARCH, NEXT_REQUEST

pytestmark = pytest.mark.slow


def lesson_tools(old="", new=""):
    cells = read_cells(lesson_file(11).read_text(encoding="utf-8"))
    (code,) = [cell.code for cell in cells if not cell.is_hidden]
    assert not old or code.count(old) == 1
    names = {}
    exec(code.replace(old, new), names)
    return lambda: names["TOOLS"]


def words_at(moment, old="", new=""):
    panes = tool_search.context_renderer(lesson_tools(old, new))(moment)
    return f"{panes['status']} {Markup(panes['run'].html).striptags()}"


def test_the_model_sees_no_schema_before_the_search():
    words = words_at(BEFORE_SEARCH)
    assert "get_stock Units in stock." in words
    assert "Full schema" not in words


def test_a_search_adds_one_schema_after_the_unchanged_prefix():
    prefix, rest = words_at(AFTER_SEARCH).split("With the fixed parser")[1].split("New or changed")
    assert prefix.strip().endswith("How many bolts do we have?")
    assert "Full schema" not in prefix
    assert "Full schema: get_stock(sku)" in rest
    assert "get_price" not in rest


def test_only_the_lossy_parser_unloads_the_tool_and_is_refused():
    lossy, fixed = words_at(NEXT_REQUEST).split("With the fixed parser")
    assert "0 with OpenHands' parser, and 1 with the fixed parser" in lossy
    assert "Full schema" not in lossy
    assert "Missing namespace" in lossy
    assert "Full schema: get_stock(sku)" in fixed.split("New or changed")[0]
    assert "refuses" not in fixed


@pytest.mark.parametrize(
    ("old", "new", "moment", "says"),
    [
        ('one unit."', 'one unit.", defer=False', BEFORE_SEARCH, "Full schema: get_price(sku)"),
        ("defer=True", "defer=False", BEFORE_SEARCH, "requires at least one deferred tool"),
        ('{"type": "tool_search"},', "", BEFORE_SEARCH, "Deferred tools require tools.tool_search"),
        ('"tool_search"', '"tool_search", "execution": "client"', NEXT_REQUEST, "No tool output found for tool search"),
        ('"get_stock"', '"count"', AFTER_SEARCH, "searches for get_stock, which names nothing deferred"),
        ("TOOLS = [", "TOOLS = 3\n_ = [", AFTER_SEARCH, "the first request failed"),
    ],
)
def test_an_edit_gives_a_true_figure_or_a_plain_note(old, new, moment, says):
    assert says in words_at(moment, old, new)


@pytest.mark.parametrize(
    ("search_first", "status", "says"), [(False, "incomplete", "not loaded"), (True, "completed", "units")]
)
def test_a_program_can_call_a_deferred_tool_only_after_a_search(search_first, status, says):
    panes = tool_search.render_program(lesson_tools(), search_first=search_first)
    assert f"`{status}`" in panes["status"]
    assert says in Markup(panes["run"].html).striptags()


def test_without_the_hosted_tool_the_figure_says_that_there_is_no_program():
    tools = lesson_tools('{"type": "programmatic_tool_calling"},', "")
    assert tool_search.render_program(tools, search_first=True)["status"] == "The model wrote no program."
