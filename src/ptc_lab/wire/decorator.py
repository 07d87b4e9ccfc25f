"""`@tool`: a FunctionTool from a typed function."""

import inspect
import sys
from collections.abc import Callable
from functools import partial, update_wrapper
from types import SimpleNamespace
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Generic,
    ParamSpec,
    Protocol,
    TypeVar,
    Unpack,
    get_args,
    get_type_hints,
    overload,
)

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, create_model

from .json_values import Json
from .tools import CommonOptions, FunctionTool, OutputSchema, direct

_PROSE = (str, str | None, type(None), Any)


_Parameters = ParamSpec("_Parameters")
_Returned = TypeVar("_Returned")
# The tool is generic in its whole function, not in a ParamSpec. Otherwise mypy infers `list[object]` for a list of
# tools with different parameters, and `run` does not accept that.
_Function_co = TypeVar("_Function_co", covariant=True)


class DecoratorOptions(CommonOptions, total=False):
    """The options of FunctionTool, without `function`."""

    name: str
    description: str
    input_schema: Json | type[BaseModel] | None
    output_schema: OutputSchema
    strict: bool


class TypedTool(FunctionTool, Generic[_Function_co]):
    """What `@tool` returns: a FunctionTool that keeps its function's signature, name and docstring."""

    __name__: str
    _parameter_names: list[str] | None = None
    """Set where the input model was derived. Its fields are numbered and aliased, since a parameter may be called
    `json`, `schema` or `_id`."""

    if TYPE_CHECKING:

        def __call__(
            self: "TypedTool[Callable[_Parameters, _Returned]]",
            /,
            *args: _Parameters.args,
            **kwargs: _Parameters.kwargs,
        ) -> _Returned: ...

    def _keywords(self, validated: BaseModel) -> Json:
        if self._parameter_names is None:
            return super()._keywords(validated)
        return dict(zip(self._parameter_names, vars(validated).values(), strict=True))


class _Decorator(Protocol):
    def __call__(
        self, function: Callable[_Parameters, _Returned], /
    ) -> TypedTool[Callable[_Parameters, _Returned]]: ...


@overload
def tool(
    function: Callable[_Parameters, _Returned], /, **options: Unpack[DecoratorOptions]
) -> TypedTool[Callable[_Parameters, _Returned]]: ...
@overload
def tool(**options: Unpack[DecoratorOptions]) -> _Decorator: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Derive a tool from a function's name, docstring and types. Options are those of FunctionTool, and win."""
    if function is None:
        return partial(tool, **options)
    target, bound = _origin(function)
    name = options.get("name", getattr(target, "__name__", None))
    if name is None:
        raise ValueError(f"this {type(target).__name__} object has no name of its own. Pass one as name=")
    try:
        signature = inspect.signature(direct(function))
        parameters = [each for each in signature.parameters.values() if each.name not in bound]
        hints = _hints(target, {each.name: each.annotation for each in parameters}, signature.return_annotation)
        fields: dict[str, Any] = {f"p{n}": _field(each, hints, name) for n, each in enumerate(parameters)}
        derived: dict[str, Any] = {
            "name": name,
            "description": inspect.getdoc(target) or inspect.cleandoc(_code_of(target).__doc__ or ""),
            "input_schema": create_model(str(name), __config__=ConfigDict(extra="forbid"), **fields),
        }
        returned: Any = Annotated[hints.get("return", Any), None]
        if get_args(returned)[0] not in _PROSE and "output_schema" not in (options.get("provider_options") or {}):
            derived["output_schema"] = returned
        made: TypedTool[Any] = TypedTool(function=function, **derived | options)
    except (PydanticUserError, NameError) as error:
        raise ValueError(f"{name}: a type in its signature has no JSON Schema: {str(error).splitlines()[0]}") from None
    if "input_schema" not in options:
        made._parameter_names = [each.name for each in parameters]
    # A partial or a callable object has no name of its own, and its `__dict__` must not replace the tool's fields.
    made.__name__ = name
    update_wrapper(made, target, updated=())
    vars(made).update(__wrapped__=function, __signature__=signature)
    return made


def _origin(function: Callable[..., Any]) -> tuple[Callable[..., Any], set[str]]:
    """What lies behind any partials, and the keywords that they bind, which the model must neither see nor set."""
    if isinstance(function, partial):
        target, bound = _origin(function.func)
        return target, bound | function.keywords.keys()
    if isinstance(function, FunctionTool) and function.function:
        return _origin(function.function)
    return function, set()


def _code_of(target: Callable[..., Any]) -> Callable[..., Any]:
    """The function that holds a callable's annotations."""
    target = inspect.unwrap(target)
    method = type(target).__call__
    code: Callable[..., Any] = inspect.unwrap(method) if inspect.isfunction(method) else target
    return code


def _hints(target: Callable[..., Any], parameters: dict[str, Any], returned: Any) -> dict[str, Any]:
    """Only these are resolved: a bound argument's type may exist for type checkers alone."""
    code = _code_of(target)
    scope = getattr(code, "__globals__", None) or vars(sys.modules[code.__module__])
    given = {
        key: each for key, each in (parameters | {"return": returned}).items() if each is not inspect.Signature.empty
    }
    return get_type_hints(SimpleNamespace(__annotations__=given), scope, include_extras=True)


def _field(parameter: inspect.Parameter, hints: dict[str, Any], owner: str) -> tuple[Any, Any]:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise ValueError(f"{owner}.{parameter.name}: a tool takes named arguments only")
    if parameter.name not in hints:
        raise ValueError(f"{owner}.{parameter.name}: add a type annotation")
    default = ... if parameter.default is parameter.empty else parameter.default
    return Annotated[hints[parameter.name], Field(alias=parameter.name)], default
