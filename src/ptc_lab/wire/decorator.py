"""`@tool`: a FunctionTool from a typed function."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, get_type_hints, overload

from pydantic import ConfigDict, Field, PydanticUserError, create_model

from .schema import derive
from .tools import FunctionTool

_PROSE = (str, str | None, type(None), Any)


class _TypedTool(FunctionTool):
    """Its model's fields are numbered and aliased, since a parameter may be called `json`, `schema` or `_id`."""

    names: list[str]

    def bind(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(self.names, super().bind(arguments).values(), strict=True))


@overload
def tool(function: Callable[..., Any], /, **options: Any) -> FunctionTool: ...
@overload
def tool(**options: Any) -> Callable[[Callable[..., Any]], FunctionTool]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Derive a tool from a function's name, docstring and types. Options are those of FunctionTool, and win."""
    if function is None:
        return partial(tool, **options)
    name = function.__name__
    try:
        hints = get_type_hints(function, include_extras=True)
        parameters = inspect.signature(function).parameters
        fields: dict[str, Any] = {f"p{n}": _field(each, hints, name) for n, each in enumerate(parameters.values())}
        derived: dict[str, Any] = {
            "name": name,
            "description": inspect.getdoc(function) or "",
            "input_schema": create_model(name, __config__=ConfigDict(extra="forbid"), **fields),
        }
        prose = get_type_hints(function).get("return", Any) in _PROSE
        if not prose and "output_schema" not in options | (options.get("provider_options") or {}):
            derived["output_schema"] = derive(hints["return"], "serialization")
        if "input_schema" in options:
            return FunctionTool(function=function, **derived | options)
        made = _TypedTool(function=function, **derived | options)
    except (PydanticUserError, NameError) as error:
        raise ValueError(f"{name}: a type in its signature has no JSON Schema: {str(error).splitlines()[0]}") from None
    made.names = list(parameters)
    return made


def _field(parameter: inspect.Parameter, hints: dict[str, Any], owner: str) -> tuple[Any, Any]:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise ValueError(f"{owner}.{parameter.name}: a tool takes named arguments only")
    if parameter.name not in hints:
        raise ValueError(f"{owner}.{parameter.name}: add a type annotation")
    default = ... if parameter.default is parameter.empty else parameter.default
    return Annotated[hints[parameter.name], Field(alias=parameter.name)], default
