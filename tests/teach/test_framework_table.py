"""The figures that show the measured frameworks."""

from typing import get_args

from ptc_lab.conformance_suite.verdict import CaseOutcome
from ptc_lab.report import side_by_side
from ptc_lab.teach.figures import framework_table


def test_each_framework_loses_in_the_figure_what_it_lost_in_its_run():
    rows = {row["name"]: row for row in framework_table.load_results()["rows"]}
    comparisons = framework_table.compare_frameworks()
    headlines = {name: comparison.sides[0].headline for name, comparison in comparisons.items()}
    assert headlines["openai-agents"] == "loses nothing" and headlines["tessaract"] == "loses caller"
    for name, headline in headlines.items():
        assert ("program" in headline) == (rows[name]["as_is"]["task"]["plain"]["outcome"] == "restarted")


def test_only_an_item_with_all_its_fields_is_called_whole():
    for comparison in framework_table.compare_frameworks().values():
        for item in comparison.sides[0].items:
            has_all_fields = item.original.items() <= (item.sent_back or {}).items()
            assert (item.verdict == "kept whole") == has_all_fields


def test_references_are_drawn_and_explained_where_a_framework_sends_them():
    for name, comparison in framework_table.compare_frameworks().items():
        html = side_by_side.diagram(comparison).html
        sends_references = name == "Vercel ai"
        assert html.count("<b>item_reference</b>") == (2 if sends_references else 0)
        assert ("holds only the id of an item" in html) == sends_references


def test_the_table_has_words_for_every_failure():
    assert set(framework_table._FAILURE_PHRASES) == set(get_args(CaseOutcome)) - {"finished"}


def test_one_failed_run_takes_the_tick_away(monkeypatch):
    results = framework_table.load_results()
    row = results["rows"][0]
    row["repaired"]["second turn"]["streamed"] |= {"outcome": "unfinished", "failed": ["batch"]}
    monkeypatch.setattr(framework_table, "load_results", lambda: results | {"rows": [row]})
    html = framework_table.draw_table().html
    assert html.count("✓") == 1 and "✕ stops early</span> on second turn (streamed only)" in html


def test_a_client_with_a_socket_gets_a_second_row_without_the_repair(monkeypatch):
    results = framework_table.load_results()
    (row,) = [row for row in results["rows"] if row["name"] == "openai-agents"]
    for run in row["as_is_websocket"]["task"].values():
        run |= {"outcome": "disconnected", "failed": ["reconnect"], "grade": None}
    monkeypatch.setattr(framework_table, "load_results", lambda: results | {"rows": [row]})
    html = framework_table.draw_table().html
    assert "openai-agents (WebSocket)" in html and "needs HTTP" in html
    assert html.count("✓") == 2 and "✕ gives up</span> on a dropped socket" in html
