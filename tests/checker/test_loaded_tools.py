"""The checker on calls to a tool that a tool search loaded."""

import pytest
from support import USER, answer, call, message

from ptc_lab import check

DEFERRED = {"type": "function", "name": "f", "defer_loading": True}
HOSTED_SEARCH = {"execution": "server", "call_id": None, "status": "completed"}
SEARCH = [
    {"type": "tool_search_call", "id": "tsc_1", "arguments": {"paths": ["f"]}, **HOSTED_SEARCH},
    {"type": "tool_search_output", "id": "tso_1", "tools": [DEFERRED], **HOSTED_SEARCH},
]
ADDED = {"type": "additional_tools", "role": "developer", "tools": [DEFERRED]}


@pytest.mark.parametrize(
    ("history", "rules"),
    [
        ([*SEARCH, message(), USER, call(), answer()], ["namespace-dropped"]),
        ([*SEARCH, message(), USER, call(namespace="f"), answer()], []),
        ([call(), answer(), *SEARCH, message(), USER], []),
        ([*SEARCH, message(), USER, ADDED, call(), answer()], []),
    ],
)
def test_a_call_to_a_tool_that_a_search_loaded_needs_its_namespace(history, rules):
    request = {"model": "m", "store": False, "tools": [DEFERRED, {"type": "tool_search"}], "input": [USER, *history]}
    assert [each.rule.id for each in check([{"request": request, "response": None}])] == rules
