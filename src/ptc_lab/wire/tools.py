"""One tool definition for every format, and the `tools` of a Responses request."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from typing import Any

from pydantic import BaseModel

from . import schema
from .values import Json

HOSTED = "programmatic_tool_calling"
_OURS = ("type", "name", "description", "strict", "parameters")


class FunctionTool:
    """A function that the model, or its program, may call. The loop calls `function` with keyword arguments."""

    def __init__(
        self,
        *,
        name: str,
        description: str = "",
        input_schema: Json | type[BaseModel] | None = None,
        output_schema: Json | type[BaseModel] | None = None,
        allowed_callers: Sequence[str] | None = None,
        strict: bool = True,
        provider_options: Json | None = None,
        function: Callable[..., Any] | None = None,
        needs_approval: bool | Callable[..., bool] = False,
        timeout: float | None = None,
        namespace: str | None = None,
        defer_loading: bool = False,
    ) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
            raise ValueError(f"name: {name!r} may hold only letters, digits, _ and -")
        self.name, self.description, self.strict, self.function = name, description, strict, function
        self.needs_approval, self.timeout, self.namespace = needs_approval, timeout, namespace
        self.input_model = input_schema if isinstance(input_schema, type) else None
        self._declared = _as_schema(input_schema or {"type": "object"}, f"{name}.input_schema", output=False)
        self.input_schema = self._parameters(f"{name}.input_schema")

        given: Json = {"output_schema": output_schema, "allowed_callers": allowed_callers}
        given["defer_loading"] = defer_loading or None
        options = {key: value for key, value in given.items() if value is not None}
        for key, value in (provider_options or {}).items():
            if key in _OURS or key in options:
                raise ValueError(f"{name}.provider_options.{key}: the tool itself sets `{key}`. Set it in one place")
            options[key] = deepcopy(value)
        if options.get("output_schema") is not None:
            options["output_schema"] = _as_schema(options["output_schema"], f"{name}.output_schema", output=True)
        if options.get("allowed_callers") is not None:
            options["allowed_callers"] = _callers(options["allowed_callers"], f"{name}.allowed_callers")
        self._options = options

    def _parameters(self, path: str) -> Json:
        if self._declared.get("type") != "object":
            raise ValueError(f"{path}.type: the arguments of a tool are an 'object'")
        if not self.strict:
            return {"properties": {}, **self._declared}
        parameters = schema.require_all(self._declared) if self.input_model else deepcopy(self._declared)
        schema.close(parameters, path)
        return parameters

    @property
    def output_schema(self) -> Json | None:
        return self._options.get("output_schema")

    @property
    def allowed_callers(self) -> list[str] | None:
        return self._options.get("allowed_callers")

    def definition(self) -> Json:
        """The native Responses definition, with `provider_options` merged in."""
        values = ("function", self.name, self.description, self.strict, self.input_schema)
        return deepcopy(dict(zip(_OURS, values, strict=True)) | self._options)

    def bind(self, arguments: Json) -> Json:
        """The keyword arguments for a call. A model or typed function validates them, and null gives the default."""
        if self.input_model is None:
            return arguments
        if self.strict:
            arguments = schema.drop_nulls(arguments, self._declared, self._declared)
        return dict(self.input_model.model_validate(arguments, strict=False))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.function is None:
            raise TypeError(f"{self.name} was defined without a function")
        return self.function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"FunctionTool({self.name!r})"


Tool = FunctionTool | Json


def _as_schema(source: Json | type[BaseModel], path: str, *, output: bool) -> Json:
    if isinstance(source, type):
        return schema.derive(source, "serialization" if output else "validation")
    return schema.checked(source, path)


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


def definitions(tools: Iterable[Tool]) -> list[Json]:
    """Native definitions, with dicts passed through. Names must differ."""
    native = []
    for index, tool in enumerate(tools):
        if not isinstance(tool, FunctionTool | dict):
            raise ValueError(f"tools[{index}]: expected a FunctionTool or a dict. Put @tool on a plain function")
        native.append(tool.definition() if isinstance(tool, FunctionTool) else deepcopy(tool))
    names = Counter((space, name_of(each)) for space, each in flatten(native))
    if twins := [name for (_, name), count in names.items() if name and count > 1]:
        raise ValueError(f"tools: two tools are named {twins[0]!r}")
    return native


def name_of(definition: Json) -> str | None:
    """The name in a flat definition, or in a nested Chat Completions one."""
    nested = definition.get(str(definition.get("type")))
    name: str | None = (nested if isinstance(nested, dict) else definition).get("name")
    return name


def to_tools(tools: Iterable[Tool]) -> list[Json]:
    """A request's `tools`. The hosted tool comes once, when it is given or any tool allows `programmatic`."""
    native = definitions(tools)
    hosted = [each for each in native if each.get("type") == HOSTED]
    if any(allows(each, "programmatic") for _, each in flatten(native)):
        hosted.append({"type": HOSTED})
    return [each for each in native if each.get("type") != HOSTED] + hosted[:1]
