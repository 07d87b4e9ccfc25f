"""The decorator `@tool`, which makes a FunctionTool from a function's name, docstring and type annotations."""

import inspect
import sys
from collections.abc import Callable
from functools import partial, update_wrapper
from types import NoneType, SimpleNamespace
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
from .tools.base import CommonOptions, inspectable
from .tools.function_tool import FunctionTool, OutputSchema

_RETURN_TYPES_WITHOUT_SCHEMA = (str, str | None, NoneType, Any)
"""A function with one of these return types gets no `output_schema`, so a string is sent as plain text."""

P = ParamSpec("P")
R = TypeVar("R")
# A tool is generic in its whole function, and not in P and R. Otherwise mypy would infer `list[object]` for a list of
# tools with different parameters, and `run` does not accept that.
Function_co = TypeVar("Function_co", covariant=True)


class DecoratorOptions(CommonOptions, total=False):
    """The options of `@tool`. A name, description or schema that you give replaces the one from the function."""

    name: str
    """The tool's name. The default is the function's name."""
    description: str
    """What the tool does. The default is the function's docstring."""
    input_schema: Json | type[BaseModel] | None
    """The arguments, as a JSON Schema or a pydantic model. The default comes from the function's parameters."""
    output_schema: OutputSchema
    """The result, as a JSON Schema or a Python type. The default comes from the function's return type."""
    strict: bool
    """Whether to use the API's strict mode. The default is True."""


class TypedTool(FunctionTool, Generic[Function_co]):
    """What `@tool` returns: a `FunctionTool` that you can call like its function, and that type checkers understand."""

    __name__: str
    _parameter_names: list[str] | None = None
    """The function's parameters, in the order of the input model's fields. It is None if the user gave the schema."""

    if TYPE_CHECKING:

        def __call__(self: "TypedTool[Callable[P, R]]", /, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def _keyword_arguments(self, validated: BaseModel) -> Json:
        if self._parameter_names is None:
            return super()._keyword_arguments(validated)
        values = vars(validated).values()
        return dict(zip(self._parameter_names, values, strict=True))


class ToolDecorator(Protocol):
    """What `tool(...)` returns when it gets only options: a decorator that makes a tool with those options."""

    def __call__(self, function: Callable[P, R], /) -> TypedTool[Callable[P, R]]: ...


@overload
def tool(function: Callable[P, R], /, **options: Unpack[DecoratorOptions]) -> TypedTool[Callable[P, R]]: ...
@overload
def tool(**options: Unpack[DecoratorOptions]) -> ToolDecorator: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Make a `FunctionTool` from a function. Use it as `@tool`, or with options:

        @tool(allowed_callers=["programmatic"])
        def get_stock(sku: str) -> int: ...

    The function gives the tool its name, and its docstring becomes the description. The annotations of its parameters
    become `input_schema`. Its return type becomes `output_schema`, unless that type is `str`, `None` or `Any`.

    The function may be async, a `functools.partial`, or a callable object. You can still call it as before. Raises
    ValueError if a parameter has no annotation, or has a type that JSON Schema cannot describe.
    """
    if function is None:
        return partial(tool, **options)

    original = _unwrap(function)
    name = options.get("name", getattr(original, "__name__", None))
    if name is None:
        raise ValueError(f"this {type(original).__name__} object has no name of its own. Pass one as name=")

    try:
        signature = inspect.signature(inspectable(function))
        parameters = _open_parameters(function, signature)
        types = _resolve_annotations(original, parameters, signature.return_annotation)
        derived_options: dict[str, Any] = {
            "name": name,
            "description": _description_of(original),
            "input_schema": _input_model(name, parameters, types),
        }
        if "output_schema" not in (options.get("provider_options") or {}):
            derived_options["output_schema"] = _output_type(types.get("return", Any))
        all_options = derived_options | options
        new_tool: TypedTool[Any] = TypedTool(function=function, **all_options)
    except (PydanticUserError, NameError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"{name}: a type in its signature has no JSON Schema: {cause}") from None

    if "input_schema" not in options:
        new_tool._parameter_names = [parameter.name for parameter in parameters]

    # Make the tool look like the function, for `inspect` and `help`.
    new_tool.__name__ = name  # this stays only for a callable object, which has no name to copy
    update_wrapper(new_tool, original, updated=())  # such an object's attributes must not replace the tool's
    vars(new_tool).update(__wrapped__=function, __signature__=signature)
    return new_tool


def _unwrap(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function or the callable object that is inside any partials and tools."""
    if isinstance(function, partial):
        return _unwrap(function.func)
    if isinstance(function, FunctionTool) and function.function:
        return _unwrap(function.function)
    return function


def _bound_keywords(function: Callable[..., Any]) -> set[str]:
    """Return the names of the keyword arguments that partials have already given to a function."""
    if isinstance(function, partial):
        return _bound_keywords(function.func) | function.keywords.keys()
    if isinstance(function, FunctionTool) and function.function:
        return _bound_keywords(function.function)
    return set()


def _open_parameters(function: Callable[..., Any], signature: inspect.Signature) -> list[inspect.Parameter]:
    """Return the parameters that the model may set.

    A keyword that a partial binds is still in its signature, as a default. It may be something like a user's id, so
    the model must neither see nor change it.
    """
    bound = _bound_keywords(function)
    return [parameter for parameter in signature.parameters.values() if parameter.name not in bound]


def _annotated_function(original: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function that has a callable's annotations. For a callable object, that is its `__call__`."""
    function: Callable[..., Any] = inspect.unwrap(original)
    call_method = type(function).__call__
    if inspect.isfunction(call_method):
        function = inspect.unwrap(call_method)
    return function


def _description_of(original: Callable[..., Any]) -> str:
    docstring = inspect.getdoc(original)
    if docstring:
        return docstring
    return inspect.cleandoc(_annotated_function(original).__doc__ or "")


def _resolve_annotations(
    original: Callable[..., Any], parameters: list[inspect.Parameter], return_annotation: Any
) -> dict[str, Any]:
    """Return the type of each annotated parameter by name, and the return type under "return".

    Annotations that are strings are evaluated. Those of bound parameters are left alone, because their types may be
    imported only for a type checker.
    """
    annotations = {}
    for parameter in parameters:
        if parameter.annotation is not inspect.Parameter.empty:
            annotations[parameter.name] = parameter.annotation
    if return_annotation is not inspect.Signature.empty:
        annotations["return"] = return_annotation

    function = _annotated_function(original)
    global_names = getattr(function, "__globals__", None)
    if not global_names:  # it is a class, or some other callable that is not a function
        global_names = vars(sys.modules[function.__module__])
    return get_type_hints(SimpleNamespace(__annotations__=annotations), global_names, include_extras=True)


def _input_model(tool_name: str, parameters: list[inspect.Parameter], types: dict[str, Any]) -> type[BaseModel]:
    """Return a pydantic model with one field for each parameter.

    The fields are numbered, and have the parameters' names as aliases. That is because a parameter may be called
    `json`, `schema` or `_id`, and a pydantic field may not.
    """
    fields: dict[str, Any] = {}
    for index, parameter in enumerate(parameters):
        path = f"{tool_name}.{parameter.name}"
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise ValueError(f"{path}: a tool takes only named arguments, not *args, **kwargs or positional-only ones")
        if parameter.name not in types:
            raise ValueError(f"{path}: add a type annotation")

        field_type: Any = Annotated[types[parameter.name], Field(alias=parameter.name)]
        default = parameter.default
        if default is parameter.empty:
            default = ...  # pydantic's mark for a required field
        fields[f"p{index}"] = (field_type, default)
    return create_model(str(tool_name), __config__=ConfigDict(extra="forbid"), **fields)


def _output_type(return_type: Any) -> Any:
    """Return the `output_schema` option for a function's return type, which is None if it needs no schema."""
    # With Annotated around it, FunctionTool recognizes any annotation as a type, even a NewType or a type alias.
    annotated: Any = Annotated[return_type, None]
    bare_type = get_args(annotated)[0]  # without the metadata of any Annotated that the function had
    if bare_type in _RETURN_TYPES_WITHOUT_SCHEMA:
        return None
    return annotated
