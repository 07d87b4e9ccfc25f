"""Function tools, which take their arguments as a JSON object. `@tool` makes one from a typed function."""

from types import UnionType
from typing import Any, Unpack, get_origin

from pydantic import BaseModel

from .. import schema
from ..arguments import StrictJsonReader
from ..json_values import Json
from ..results import ResultType
from ..strict import adapt_to_strict_mode, forbid_extra_keys
from .base import BaseTool, ToolOptions

OutputSchema = Json | type[Any] | UnionType | None
"""What describes a tool's results: a JSON Schema, or a Python type such as a pydantic model or `list[int]`."""


class FunctionTool(BaseTool):
    """A function that the model, or a program that it writes, can call with JSON arguments.

    `run` calls the tool's `function` with keyword arguments. For a function with type annotations, `@tool` is easier.
    A mistake in the definition raises ValueError, with the path to the mistake.

    Args:
        name: At most 64 letters, digits, `_` and `-`, or 128 in a namespace.
        description: What the tool does, for the model to read.
        input_schema: The arguments, as a JSON Schema or a pydantic model. By default the tool takes none.
        output_schema: The result, as a JSON Schema or a Python type. It tells a program which fields it can read.
        strict: Whether to use the API's strict mode, which takes only a subset of JSON Schema.
        **options: `function`, `allowed_callers` and the other options in `ToolOptions`.
    """

    strict: bool
    """Whether the tool uses strict mode."""
    input_schema: Json
    """The JSON Schema of the arguments, as the API gets it."""
    input_model: type[BaseModel] | None
    """The pydantic model that validates the arguments. It is None if the schema was handwritten."""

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
        self.input_schema = _to_parameters(input_schema or {"type": "object"}, f"{name}.input_schema", strict=strict)
        self.input_model = None
        self._strict_reader: StrictJsonReader | None = None
        if isinstance(input_schema, type):
            self.input_model = input_schema
            if strict:
                self._strict_reader = StrictJsonReader(input_schema)

        required_fields = {
            "type": "function",
            "name": name,
            "description": description,
            "strict": strict,
            "parameters": self.input_schema,
        }
        super().__init__(required_fields, {"output_schema": output_schema}, **options)
        self._set_output_schema(self._definition.get("output_schema"))  # `provider_options` may have set it

    def bind(self, arguments: Json) -> Json:
        """Return the keyword arguments for the tool's function, given a call's `parsed_arguments`.

        If the tool was made from a pydantic model or a typed function, the arguments are validated, nested models are
        built, and a null for an optional argument becomes its default. Invalid arguments raise pydantic's
        ValidationError. With a handwritten schema, the arguments are returned unchanged.
        """
        if self.input_model is None:
            return arguments
        if self._strict_reader is not None:
            arguments = self._strict_reader.read(arguments)
        validated = self.input_model.__pydantic_validator__.validate_python(arguments, strict=False)
        return self._keyword_arguments(validated)

    def _keyword_arguments(self, validated: BaseModel) -> Json:
        return dict(validated)

    def _set_output_schema(self, output_schema: Any) -> None:
        if output_schema is None:
            return
        is_python_type = isinstance(output_schema, type) or get_origin(output_schema) is not None
        if is_python_type:
            self.result_type = ResultType(output_schema)
            output_schema = self.result_type.schema
        self.output_schema = schema.checked_copy(output_schema, f"{self.name}.output_schema")
        self._definition["output_schema"] = self.output_schema


def _to_parameters(input_schema: Json | type[BaseModel], path: str, *, strict: bool) -> Json:
    """Return the `parameters` of a definition, or raise ValueError if the API would refuse them."""
    if isinstance(input_schema, type):
        parameters = schema.from_type(input_schema, "validation")
    else:
        parameters = schema.checked_copy(input_schema, path)
    if parameters.get("type") != "object":
        raise ValueError(f"{path}.type: the arguments of a tool are one 'object'. Put anything else in a property")

    if not strict:
        return {"properties": {}, **parameters}
    if isinstance(input_schema, type):
        parameters = adapt_to_strict_mode(
            parameters
        )  # only a model can still enforce what the adapted schema leaves out
    return forbid_extra_keys(parameters, path)
