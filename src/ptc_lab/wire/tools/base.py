"""What function tools and custom tools share: their options, the checks on those options, and namespaces."""

import inspect
import math
import re
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, TypedDict

from ..json_values import Json
from ..results import ResultType
from .definitions import refuse_async_for_programs

MAX_NAME_LENGTH = 64
"""This is the limit in Chat Completions. Keeping to it lets a tool work in both formats."""
MAX_NAME_LENGTH_IN_NAMESPACE = 128


@dataclass(frozen=True)
class Namespace:
    """A named group of tools. Pass it as the `namespace` option of each tool in the group.

    While the tools are deferred (`defer_loading=True`), the model sees only the group's name and description.
    """

    name: str
    """The group's name: at most 64 letters, digits, `_` and `-`."""
    description: str = ""
    """What the tools are for, so that the model knows when to load them. If it is empty, the name is sent instead."""

    def __post_init__(self) -> None:
        _check_name(self.name, option="namespace", max_length=MAX_NAME_LENGTH)
        if not isinstance(self.description, str):
            raise ValueError(f"{self.name}.description: expected a string")


class CommonOptions(TypedDict, total=False):
    """The options that `@tool`, `FunctionTool` and `CustomTool` all take."""

    allowed_callers: Sequence[str] | None
    """Who may call the tool: "direct" (the model), "programmatic" (its programs), or both. The default is direct."""
    needs_approval: bool | Callable[..., bool]
    """Whether `run` pauses for your approval before a call. A function decides from the call's arguments."""
    timeout: float | None
    """How many seconds `run` waits for one call. By default there is no limit."""
    namespace: str | Namespace | None
    """The group that the tool belongs to."""
    defer_loading: bool
    """Whether the model sees the tool's parameters only after it has found the tool with tool search."""
    provider_options: Json | None
    """More fields for the definition that the API gets. They may not replace a field that the tool sets itself."""


class ToolOptions(CommonOptions, total=False):
    """The options that `FunctionTool` and `CustomTool` both take."""

    function: Callable[..., Any] | None
    """The function that `run` calls for this tool. It may be async."""


class BaseTool:
    """The base class of `FunctionTool` and `CustomTool`. Calling a tool calls its function."""

    name: str
    """The name by which the model or a program calls the tool."""
    description: str
    """What the tool does. The model reads this to decide when to call it."""
    function: Callable[..., Any] | None
    """The function that runs the tool, if it has one."""
    allowed_callers: list[str] | None
    """Who may call the tool: "direct", "programmatic" or both. None means direct calls only."""
    needs_approval: bool | Callable[..., bool]
    """Whether `run` pauses for your approval before a call, or a function that decides from the arguments."""
    timeout: float | None
    """How many seconds `run` waits for one call, or None for no limit."""
    namespace: str | None
    """The name of the tool's namespace, if it is in one."""
    group: Namespace | None
    """The tool's namespace with its description, if it is in one."""
    defer_loading: bool
    """Whether the model must load the tool with tool search before the tool can be called."""
    output_schema: Json | None = None
    """The JSON Schema of the tool's results, if it has one. A custom tool never does."""
    result_type: ResultType | None = None
    """Writes results so that they match `output_schema`. It is None unless that schema came from a Python type."""

    def __init__(
        self,
        required_fields: Json,
        optional_fields: Json,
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
        """Check the options and build the definition. A subclass passes the fields that its type of tool has.

        An optional field that is None is left out of the definition, and `provider_options` may then set it.
        """
        self.name = required_fields["name"]
        self.description = required_fields["description"]
        max_length = MAX_NAME_LENGTH if namespace is None else MAX_NAME_LENGTH_IN_NAMESPACE
        _check_name(self.name, option="name", max_length=max_length)

        if function is not None and not callable(function):
            raise self._invalid_option("function", function, expected="a function")
        if not isinstance(needs_approval, bool) and not _is_sync_function(needs_approval):
            raise self._invalid_option("needs_approval", needs_approval, expected="a bool, or a non-async function")
        if timeout is not None and not _is_duration(timeout):
            raise self._invalid_option("timeout", timeout, expected="a positive number of seconds")
        if not isinstance(defer_loading, bool):
            raise self._invalid_option("defer_loading", defer_loading, expected="a bool")

        self.function = None if function is None else inspectable(function)
        self.needs_approval = needs_approval
        self.timeout = timeout
        self._set_namespace(namespace)

        optional_fields = {**optional_fields, "allowed_callers": allowed_callers}
        if defer_loading:
            optional_fields["defer_loading"] = True
        self._definition = dict(required_fields)
        for key, value in optional_fields.items():
            if value is not None:
                self._definition[key] = value
        self._add_provider_options(provider_options or {})

        # These are read back from the definition, because `provider_options` may have set them.
        self._set_allowed_callers(self._definition.get("allowed_callers"))
        self.defer_loading = bool(self._definition.get("defer_loading"))
        refuse_async_for_programs(self._definition)

    def definition(self) -> Json:
        """Return the dict that describes this tool to the Responses API, including `provider_options`.

        For a request, use `to_tools` instead. It also adds the tool's namespace, and the hosted tools that it needs.
        """
        return deepcopy(self._definition)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Call the tool's function. The arguments are not validated, and no approval or timeout applies."""
        if self.function is None:
            raise TypeError(f"{self.name} was defined without a function, so it cannot be called")
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"{self._definition['type'].title()}Tool({self.name!r})"

    def _invalid_option(self, option: str, value: object, *, expected: str) -> ValueError:
        return ValueError(f"{self.name}.{option}: expected {expected}, not {value!r}")

    def _set_namespace(self, namespace: str | Namespace | None) -> None:
        if namespace is None:
            self.group = None
            self.namespace = None
            return
        if not isinstance(namespace, Namespace):
            namespace = Namespace(namespace)
        self.group = namespace
        self.namespace = namespace.name

    def _add_provider_options(self, provider_options: Json) -> None:
        for key, value in provider_options.items():
            if key in self._definition:
                raise ValueError(
                    f"{self.name}.provider_options.{key}: the tool sets `{key}` already. "
                    "Remove it from provider_options"
                )
            self._definition[key] = deepcopy(value)

    def _set_allowed_callers(self, callers: Sequence[str] | None) -> None:
        if callers is None:
            self.allowed_callers = None
            return
        if not callers or any(caller not in ("direct", "programmatic") for caller in callers):
            raise self._invalid_option(
                "allowed_callers", callers, expected="a list of 'direct', 'programmatic' or both"
            )
        self.allowed_callers = list(callers)
        self._definition["allowed_callers"] = self.allowed_callers


AnyTool = BaseTool | Mapping[str, Any]
"""A `FunctionTool`, a `CustomTool`, or a definition as a dict. `Mapping` admits the `openai` package's TypedDicts."""


def inspectable(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a callable that does the same, and for which `inspect.iscoroutinefunction` gives the right answer.

    That function says False for an object with an async `__call__`, and for a tool that wraps an async function.
    """
    if isinstance(function, BaseTool) and function.function:
        return function.function
    if isinstance(function, partial):
        inner = inspectable(function.func)
        if inner is not function.func:
            return partial(inner, *function.args, **function.keywords)
    call_method = type(function).__call__
    if inspect.iscoroutinefunction(call_method):
        bound_method: Callable[..., Any] = call_method.__get__(function)
        return bound_method
    return function


def _check_name(name: object, *, option: str, max_length: int) -> None:
    """Raise ValueError if the API would refuse a name. `option` is the keyword with which the user can pass another."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise ValueError(f"{option}: {name!r} may hold only letters, digits, _ and -. Pass another as {option}=")
    if len(name) > max_length:
        raise ValueError(f"{option}: {name!r} has over {max_length} characters. Pass a shorter one as {option}=")


def _is_sync_function(value: object) -> bool:
    return callable(value) and not inspect.iscoroutinefunction(inspectable(value))


def _is_duration(value: object) -> bool:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return False
    return 0 < value < math.inf
