"""Figures shorten long ids, and what was different must still look different."""

from support import call

from ptc_lab.report import side_by_side
from ptc_lab.report.comparison import compare_response
from ptc_lab.report.sequence_diagram import diagram


def test_shortening_keeps_ids_and_names_apart():
    ids = [f"fc_0742d30c1d273351016a6145f{tail}" for tail in ("11111111abcd", "22222222abcd")]
    names = [f"mcp__warehouse_inventory_service__{'fetch_the_current_' * 4}{tail}" for tail in ("stock", "price")]
    output = [call(n, name, id=each) for n, (name, each) in enumerate(zip(names, ids, strict=True))]
    page = side_by_side.next_requests(compare_response(output)).html
    assert "fc_…1111abcd" in page and "fc_…2222abcd" in page
    drawn = diagram([{"request": {"input": "Go."}, "response": {"output": output}}]).html
    assert all(name in page and name in drawn for name in names)
