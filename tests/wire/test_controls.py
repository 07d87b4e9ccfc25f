"""Controls, in the cases that the loop's tests do not reach."""

import pytest

from ptc_lab import ControlError
from ptc_lab.wire.controls import Controls


def allowing(tool_type):
    return Controls(tool_choice={"type": "allowed_tools", "tools": [{"type": tool_type}]})


@pytest.mark.parametrize("tool_type", ["computer", "computer_use_preview"])
def test_a_computer_call_is_allowed_by_either_type_of_computer_tool(tool_type):
    output = [{"type": "computer_call", "call_id": "call_1"}]
    allowing(tool_type).check_response(output)
    with pytest.raises(ControlError, match="does not list computer"):
        allowing("shell").check_response(output)
