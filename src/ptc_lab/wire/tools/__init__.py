"""Tools, and the `tools` list of a request.

A tool is an object that you define once for both formats: a `FunctionTool` (`function_tool.py`) or a `CustomTool`
(`custom_tool.py`). `base.py` has what they share. A definition is the dict that describes a tool to the API.
`tool_list.py` turns tools into a request's definitions, and `definitions.py` answers questions about definitions.
"""

from .base import AnyTool, BaseTool, Namespace
from .custom_tool import CustomTool
from .definitions import HOSTED, SEARCH, allows, flatten, is_async_for_programs, name_of, script_name
from .function_tool import FunctionTool
from .tool_list import checked_definitions, to_definitions, to_tools

__all__ = [
    "HOSTED", "SEARCH", "AnyTool", "BaseTool", "CustomTool", "FunctionTool", "Namespace", "allows",
    "checked_definitions", "flatten", "is_async_for_programs", "name_of", "script_name", "to_definitions", "to_tools",
]  # fmt: skip
