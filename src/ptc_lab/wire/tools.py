"""One tool definition for every format, and the `tools` of a Responses request."""

import inspect
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from types import UnionType
from typing import Any, TypedDict, Unpack, get_origin

from pydantic import BaseModel

from . import schema
from .arguments import StrictReader
from .json_values import Json
from .results import ResultType
from .strict import adapted, closed, first_fault

HOSTED = "programmatic_tool_calling"
SEARCH = "tool_search"
MAX_NAME, MAX_NAME_IN_NAMESPACE = 64, 128

OutputSchema = Json | type[Any] | UnionType | None


@dataclass(frozen=True)
class Namespace:
    """A group of tools. While they are deferred, the model sees only this name and description."""

    name: str
    description: str = ""

    def __post_init__(self) -> None:
        _check_name(self.name, "namespace", MAX_NAME)
        if not isinstance(self.description, str):
            raise ValueError(f"{self.name}.description: expected a string")


class BaseTool:
    """What function tools and custom tools share. `own` and `optional` are the native fields of the kind."""

    output_schema: Json | None = None
    result_type: ResultType | None = None

    def __init__(
        self,
        own: Json,
        optional: Json,
        /,
        *,
        allowed_callers: Sequence[str] | None = None,
        provider_options: Json | None = None,
        function: Callable[..., Any] | None = None,
        needs_approval: bool | Callable[..., bool] = False,
        timeout: float | None = None,
        namespace: str | Namespace | None = None,
        defer_loading: bool = False,
    ) -> None:
        self.name: str = own["name"]
        self.description: str = own["description"]
        _check_name(self.name, "name", MAX_NAME if namespace is None else MAX_NAME_IN_NAMESPACE)
        for key, value, valid, expected in (
            ("function", function, function is None or callable(function), "something to call"),
            ("needs_approval", needs_approval, _is_decider(needs_approval), "a bool, or a function that is not async"),
            ("timeout", timeout, timeout is None or _is_duration(timeout), "a positive number of seconds"),
            ("defer_loading", defer_loading, isinstance(defer_loading, bool), "a bool"),
        ):
            if not valid:
                raise ValueError(f"{self.name}.{key}: expected {expected}, not {value!r}")
        self.function = None if function is None else direct(function)
        self.needs_approval, self.timeout = needs_approval, timeout
        self.group = namespace if namespace is None or isinstance(namespace, Namespace) else Namespace(namespace)
        self.namespace = self.group.name if self.group else None

        given = optional | {"allowed_callers": allowed_callers, "defer_loading": defer_loading or None}
        self._native: Json = own | {key: value for key, value in given.items() if value is not None}
        for key, value in (provider_options or {}).items():
            if key in self._native:
                raise ValueError(
                    f"{self.name}.provider_options.{key}: the tool itself sets `{key}`. Set it in one place"
                )
            self._native[key] = deepcopy(value)
        self.allowed_callers: list[str] | None = None
        if (callers := self._native.get("allowed_callers")) is not None:
            self.allowed_callers = self._native["allowed_callers"] = _callers(callers, f"{self.name}.allowed_callers")
        self.defer_loading = bool(self._native.get("defer_loading"))
        _check_not_async(self._native)

    def definition(self) -> Json:
        """The native Responses definition, with `provider_options` merged in. `to_tools` puts it in its namespace."""
        return deepcopy(self._native)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.function is None:
            raise TypeError(f"{self.name} was defined without a function")
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"{self._native['type'].title()}Tool({self.name!r})"


class CommonOptions(TypedDict, total=False):
    """The options of every kind of tool, and of `@tool`. BaseTool has their defaults."""

    allowed_callers: Sequence[str] | None
    provider_options: Json | None
    needs_approval: bool | Callable[..., bool]
    timeout: float | None
    namespace: str | Namespace | None
    defer_loading: bool


class ToolOptions(CommonOptions, total=False):
    function: Callable[..., Any] | None


class FunctionTool(BaseTool):
    """A function that the model, or its program, may call. The loop calls `function` with keyword arguments."""

    def __init__(
        self,
        *,
        name: str,
        description: str = "",
        input_schema: Json | type[BaseModel] | None = None,
        output_schema: OutputSchema = None,
        strict: bool = True,
        **options: Unpack[ToolOptions],
    ) -> None:
        self.strict = strict
        self.input_model = input_schema if isinstance(input_schema, type) else None
        self.input_schema = _parameters(input_schema or {"type": "object"}, f"{name}.input_schema", strict=strict)
        self._reader = StrictReader(self.input_model) if self.input_model and strict else None
        own = {"type": "function", "name": name, "description": description, "strict": strict}
        super().__init__(own | {"parameters": self.input_schema}, {"output_schema": output_schema}, **options)
        if (declared := self._native.get("output_schema")) is not None:
            if isinstance(declared, type) or get_origin(declared):
                self.result_type = ResultType(declared)
                declared = self.result_type.schema
            self.output_schema = self._native["output_schema"] = schema.checked(declared, f"{name}.output_schema")

    def bind(self, arguments: Json) -> Json:
        """The keyword arguments for a call. A model or typed function validates them, and null gives the default."""
        if self.input_model is None:
            return arguments
        given = self._reader.read(arguments) if self._reader else arguments
        return self._keywords(self.input_model.__pydantic_validator__.validate_python(given, strict=False))

    def _keywords(self, validated: BaseModel) -> Json:
        return dict(validated)


class CustomTool(BaseTool):
    """A tool that takes free text, or text in a grammar. The loop calls `function` with that text."""

    def __init__(
        self, *, name: str, description: str = "", format: Json | None = None, **options: Unpack[ToolOptions]
    ) -> None:
        own = {"type": "custom", "name": name, "description": description}
        super().__init__(own, {"format": deepcopy(format)}, **options)
        self.format: Json | None = self._native.get("format")
        match self.format:
            case None | {"type": "text"} | {"type": "grammar", "syntax": "lark" | "regex", "definition": str()}:
                pass
            case _:
                grammar = "{'type': 'grammar', 'syntax': 'lark' or 'regex', 'definition': ...}"
                raise ValueError(f"{name}.format: expected {{'type': 'text'}} or {grammar}")


Tool = BaseTool | Json
AnyTool = BaseTool | Mapping[str, Any]
"""Also admits the TypedDicts of the `openai` package, which a type checker does not count as dicts."""


def direct(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same callable, in a form of which `inspect.iscoroutinefunction` tells the truth."""
    if isinstance(function, BaseTool) and function.function:
        return function.function
    if isinstance(function, partial) and (inner := direct(function.func)) is not function.func:
        return partial(inner, *function.args, **function.keywords)
    method = type(function).__call__
    return method.__get__(function) if inspect.iscoroutinefunction(method) else function


def _check_name(name: object, path: str, limit: int) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise ValueError(f"{path}: {name!r} may hold only letters, digits, _ and -. Pass another as {path}=")
    if len(name) > limit:
        raise ValueError(f"{path}: {name!r} has over {limit} characters. Pass a shorter one as {path}=")


def is_async_for_programs(definition: Json) -> bool:
    """Return whether a native definition has `async: true` and allows programs, which the API forbids."""
    return definition.get("async") is True and allows(definition, "programmatic")


def _check_not_async(definition: Json) -> None:
    if is_async_for_programs(definition):
        raise ValueError(
            f"{definition.get('name')}.async: a program cannot call a tool that has `async: true`. "
            "Remove it, or take 'programmatic' out of allowed_callers"
        )


def _check_strict(definition: Json) -> None:
    nested = definition.get("function")
    function = nested if isinstance(nested, dict) else definition
    if function.get("strict") is not True or not function.get("parameters"):
        return
    if fault := first_fault(function["parameters"], f"{function.get('name')}.parameters"):
        raise ValueError(f"{fault}, or set strict to false")


def _is_decider(value: object) -> bool:
    return isinstance(value, bool) or (callable(value) and not inspect.iscoroutinefunction(direct(value)))


def _is_duration(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < math.inf


def _parameters(source: Json | type[BaseModel], path: str, *, strict: bool) -> Json:
    declared = schema.derive(source, "validation") if isinstance(source, type) else schema.checked(source, path)
    if declared.get("type") != "object":
        raise ValueError(f"{path}.type: the arguments of a tool are one 'object'. Put anything else in a property")
    if not strict:
        return {"properties": {}, **declared}
    return closed(adapted(declared) if isinstance(source, type) else declared, path)


def _callers(callers: Sequence[str], path: str) -> list[str]:
    if not callers or any(caller not in ("direct", "programmatic") for caller in callers):
        raise ValueError(f"{path}: expected a list of 'direct', 'programmatic' or the two, not {callers!r}")
    return list(callers)


def allows(definition: Json, caller: str) -> bool:
    """Whether a native definition admits "direct" or "programmatic" calls. No `allowed_callers` means direct."""
    return caller in (definition.get("allowed_callers") or ("direct",))


def flatten(definitions: Iterable[Json]) -> Iterator[tuple[str | None, Json]]:
    """Each native definition with its namespace, if it has one."""
    for definition in definitions:
        if definition.get("type") == "namespace":
            yield from ((definition.get("name"), child) for child in definition.get("tools") or ())
        else:
            yield None, definition


def script_name(namespace: str | None, tool: Json) -> str:
    """What a program calls a tool, given its definition or a call to it. For a namespace, the form is assumed."""
    name = str(tool.get("name"))
    return name if namespace in (None, name) else f"{namespace}__{name}"


def definitions(tools: Iterable[AnyTool]) -> list[Json]:
    """Native definitions, with dicts passed through and each namespace in one piece. Names must differ within one."""
    native: list[Json] = []
    spaces: dict[object, Json] = {}
    for index, tool in enumerate(tools):
        if not isinstance(tool, BaseTool | dict):
            raise ValueError(f"tools[{index}]: expected a tool or a dict. Put @tool on a plain function")
        entry = _entry(tool) if isinstance(tool, BaseTool) else deepcopy(tool)
        space = spaces.setdefault(entry.get("name"), entry) if entry.get("type") == "namespace" else entry
        if space is entry:
            native.append(entry)
        else:
            members = [*(space.get("tools") or ()), *(entry.get("tools") or ())]
            space |= entry | {key: value for key, value in space.items() if value} | {"tools": members}
    for name, space in spaces.items():
        if space.get("description") == "":
            space["description"] = name
    names = Counter((space, name_of(each)) for space, each in flatten(native))
    if twins := [name for (_, name), count in names.items() if name and count > 1]:
        raise ValueError(f"tools: two tools are named {twins[0]!r}")
    return native


def checked_definitions(tools: Iterable[AnyTool]) -> list[Json]:
    """Return `definitions(tools)`, or raise ValueError for a dict that the API would refuse."""
    given = list(tools)
    native = definitions(given)
    handwritten = [tool for tool in given if isinstance(tool, dict)]  # an object was checked when it was made
    for _, definition in flatten(handwritten):
        _check_not_async(definition)
        _check_strict(definition)
    return native


def _entry(tool: BaseTool) -> Json:
    if tool.group is None:
        return tool.definition()
    group = {"type": "namespace", "name": tool.group.name, "description": tool.group.description}
    return group | {"tools": [tool.definition()]}


def name_of(definition: Json) -> str | None:
    """The name in a flat definition, or in a nested Chat Completions one."""
    nested = definition.get(str(definition.get("type")))
    name: str | None = (nested if isinstance(nested, dict) else definition).get("name")
    return name


def to_tools(tools: Iterable[AnyTool]) -> list[Any]:
    """A request's `tools`. The search tool and the hosted tool each come once, when given or when a tool needs them.

    Each is a dict. It is typed as Any so that a type checker lets it into the `tools` of an `openai` client.
    """
    native = checked_definitions(tools)
    deferred = any(each.get("defer_loading") for _, each in flatten(native))
    if deferred and all(each.get("type") != SEARCH for each in native):
        native.append({"type": SEARCH})
    hosted = [each for each in native if each.get("type") == HOSTED]
    if any(allows(each, "programmatic") for _, each in flatten(native)):
        hosted.append({"type": HOSTED})
    return [each for each in native if each.get("type") != HOSTED] + hosted[:1]
