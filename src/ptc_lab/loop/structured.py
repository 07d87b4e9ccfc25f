"""`text_format`: ask for a final message that is JSON of a given shape, and parse it."""

import re
from typing import Any

from pydantic import BaseModel, ValidationError

from ..wire import schema
from ..wire.arguments import StrictJsonReader
from ..wire.errors import ParseError, describe_validation_error
from ..wire.formats import Format
from ..wire.json_values import Json, loads
from ..wire.strict import adapt_to_strict_mode, forbid_extra_keys

ASK_AGAIN: Json = {"role": "user", "content": "That message does not fit the required format. Give it again as JSON."}
"""Follows a final message that does not fit. It is sent only if the user resumes the error's state."""


class TextFormat:
    """A pydantic model that the final message must fit."""

    def __init__(self, model: type[BaseModel], request_fields: Json) -> None:
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            raise ValueError(f"text_format: expected a pydantic model class, not {model!r:.80}")
        if request_fields.get("response_format") or (request_fields.get("text") or {}).get("format"):
            raise ValueError("text_format: the request sets a format already, in `text` or `response_format`")
        derived = schema.from_type(model, "validation")
        if derived.get("type") != "object":
            raise ValueError(f"text_format: {model.__name__} must be an object. Put anything else in one of its fields")

        self._model = model
        self._reader = StrictJsonReader(model)
        name = re.sub(r"[^A-Za-z0-9_-]", "_", model.__name__)[:64]
        self._definition = {
            "name": name,
            "strict": True,
            "schema": forbid_extra_keys(adapt_to_strict_mode(derived), "text_format"),
        }

    def add_to(self, request: Json, wire: Format) -> Json:
        """Return the request with this format asked for."""
        return wire.with_json_schema(request, self._definition)

    def parse(self, text: str) -> Any:
        """Return the model's instance for a final message. Raise ParseError if the message does not fit."""
        complaint = f"the final message does not fit {self._model.__name__}"
        try:
            value = loads(text)
        except ValueError:
            value = None
        if not isinstance(value, dict):
            raise ParseError(f"{complaint}: it is not a JSON object. The last response of error.transcript has it")
        try:
            return self._model.model_validate(self._reader.read(value), strict=False)
        except ValidationError as error:
            raise ParseError(f"{complaint}: {describe_validation_error(error, '')}") from None
