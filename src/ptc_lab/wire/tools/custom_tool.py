"""Custom tools, which take free text instead of JSON arguments."""

from copy import deepcopy
from typing import Unpack

from ..json_values import Json
from .base import BaseTool, ToolOptions


class CustomTool(BaseTool):
    """A tool that takes free text, such as a query or a patch. `run` passes the text as its function's one argument.

    Args:
        name: At most 64 letters, digits, `_` and `-`, or 128 in a namespace.
        description: What the tool does, for the model to read.
        format: A grammar that the text must follow, as `{"type": "grammar", "syntax": ..., "definition": ...}`. The
            syntax is "lark" or "regex". By default, or with `{"type": "text"}`, any text is allowed.
        **options: `function`, `allowed_callers` and the other options in `ToolOptions`.
    """

    format: Json | None
    """The format of the text, as the API gets it. None allows any text."""

    def __init__(
        self, *, name: str, description: str = "", format: Json | None = None, **options: Unpack[ToolOptions]
    ) -> None:
        required_fields = {"type": "custom", "name": name, "description": description}
        super().__init__(required_fields, {"format": deepcopy(format)}, **options)
        self.format = self._definition.get("format")  # `provider_options` may have set it
        if not _is_valid_format(self.format):
            raise ValueError(
                f"{name}.format: expected {{'type': 'text'}} or "
                "{'type': 'grammar', 'syntax': 'lark' or 'regex', 'definition': ...}"
            )


def _is_valid_format(text_format: object) -> bool:
    match text_format:
        case None | {"type": "text"}:
            return True
        case {"type": "grammar", "syntax": "lark" | "regex", "definition": str()}:
            return True
    return False
