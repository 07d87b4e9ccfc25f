"""Tools, and the `tools` list of a request.

A tool is an object that you define once for both formats: a `FunctionTool` (`function_tool.py`) or a `CustomTool`
(`custom_tool.py`). `base.py` has what they share. A definition is the dict that describes a tool to the API.
`tool_list.py` turns tools into a request's definitions, and `definitions.py` answers questions about definitions.
"""

from .base import AnyTool, BaseTool, Namespace
from .custom_tool import CustomTool
from .definitions import (
    HOSTED_TOOL_TYPE,
    SEARCH_TOOL_TYPE,
    allows_caller,
    flatten_namespaces,
    is_async_for_programs,
    name_in_program,
    tool_name,
)
from .function_tool import FunctionTool
from .tool_list import checked_definitions, to_definitions, to_tools

__all__ = [
    "HOSTED_TOOL_TYPE",
    "SEARCH_TOOL_TYPE",
    "AnyTool",
    "BaseTool",
    "CustomTool",
    "FunctionTool",
    "Namespace",
    "allows_caller",
    "checked_definitions",
    "flatten_namespaces",
    "is_async_for_programs",
    "name_in_program",
    "to_definitions",
    "to_tools",
    "tool_name",
]  # fmt: skip
