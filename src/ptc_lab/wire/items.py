"""One frozen type for each kind of item. Each keeps the fields that it does not know, and remembers which were sent."""

from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from .errors import ParseError
from .json_values import Json, loads
from .kinds import text_of
from .results import Declared, encode_result


class Item(BaseModel):
    """Any item. A type that this library has never heard of stays a plain Item, and goes back whole."""

    model_config = ConfigDict(frozen=True, extra="allow", strict=True, defer_build=True)

    type: str = Field(description="Which kind of item this is.")

    @classmethod
    def validated(cls, fields: Json) -> Self:
        """`model_validate` without its wrapper, which a batch of thousands would notice."""
        item: Self = cls.__pydantic_validator__.validate_python(fields)
        return item


class Caller(BaseModel):
    model_config = Item.model_config

    type: str
    caller_id: str | None = None

    def model_post_init(self, context: Any, /) -> None:
        if self.type == "program" and not self.caller_id:
            raise ValueError("a program caller needs a caller_id")


@lru_cache(64)
def _program_caller(caller_id: str) -> Caller:
    return Caller(type="program", caller_id=caller_id)


def _read_caller(raw: Any) -> Any:
    """A program's calls share one Caller, which spares a large batch half of its objects."""
    usual = isinstance(raw, dict) and len(raw) == 2 and raw.get("type") == "program"
    caller_id = raw.get("caller_id") if usual else None
    return _program_caller(caller_id) if caller_id and isinstance(caller_id, str) else raw


_Link = Annotated[Caller | None, BeforeValidator(_read_caller)]


class Message(Item):
    """Text for the user."""

    type: Literal["message"]
    id: str | None = Field(None, description="Names this item.")
    role: str = Field(description="Who speaks.")
    content: str | list[Json] | None = Field(description="The text, usually as a list of parts.")
    phase: str | None = Field(None, description="commentary on the way, final_answer at the end. Send it back.")

    @property
    def text(self) -> str:
        return text_of(self.content)


class Reasoning(Item):
    """The model's private working. Send it back, in its place."""

    type: Literal["reasoning"]
    id: str | None = Field(None, description="Names this item.")
    summary: list[Json] | None = Field(None, description="A readable digest, if you asked for one.")
    content: list[Json] | None = Field(None, description="Readable reasoning, where a model gives it.")
    encrypted_content: str | None = Field(None, description="The reasoning, sealed, for conversations not stored.")


class Program(Item):
    """JavaScript that the model wrote. The API runs it; you only carry it back."""

    type: Literal["program"]
    id: str = Field(description="Names this item. It must go back, and it must start with cm.")
    call_id: str = Field(description="Names the program. Its calls and its result point here.")
    code: str = Field(description="The JavaScript. It is sent once.")
    fingerprint: str = Field(description="Opaque. Send it back untouched.")


class ProgramOutput(Item):
    """What a finished program hands to the model."""

    type: Literal["program_output"]
    id: str = Field(description="Names this item. It must go back.")
    call_id: str = Field(description="The call_id of the program that ended.")
    result: str = Field(description="What the program passed to text(). The model reads this.")
    status: str = Field(description="completed or incomplete.")


class CallOutput(Item):
    call_id: str = Field(description="The call that this answers.")
    output: str | list[Json] = Field(description="The result. Under an output_schema it must be JSON.")
    caller: _Link = Field(None, description="A copy of the call's caller: how the API finds the program.")


class FunctionCallOutput(CallOutput):
    """Your answer to a function_call."""

    type: Literal["function_call_output"]


class CustomToolCallOutput(CallOutput):
    """Your answer to a custom_tool_call."""

    type: Literal["custom_tool_call_output"]


class Call(Item):
    id: str | None = Field(None, description="Names this item.")
    call_id: str = Field(description="Names the call. Your output repeats it.")
    name: str = Field(description="The tool to run.")
    namespace: str | None = Field(None, description="The tool's group, if it has one. Send it back.")
    status: str | None = Field(None, description="A program's call says in_progress. Run it all the same.")
    caller: _Link = Field(None, description="Who asks. caller_id is the call_id of the program that waits.")

    @property
    def from_program(self) -> bool:
        return self.caller is not None and self.caller.type == "program"

    def result(self, value: object, tool: Declared | None = None) -> CallOutput:
        """The output item for this call. It copies `call_id` and `caller`, so neither can be forgotten."""
        output = encode_result(value, tool)
        fields: Json = {"type": f"{self.type}_output", "call_id": self.call_id, "output": output}
        if self.caller is not None:
            fields["caller"] = self.caller
        return (FunctionCallOutput if self.type == "function_call" else CustomToolCallOutput).validated(fields)

    def error(self, message: str) -> CallOutput:
        """A failure, as JSON: prose under an `output_schema` is refused."""
        return self.result({"error": str(message)})


class FunctionCall(Call):
    """A request to run one of your functions, from the model or from a program."""

    type: Literal["function_call"]
    arguments: str = Field(description="The arguments, as JSON text.")

    @property
    def parsed_arguments(self) -> dict[str, Any]:
        """The arguments as a new dict. `arguments` stays as it came, and is what goes back."""
        try:
            value = loads(self.arguments.strip() or "{}")
        except ValueError as error:
            raise ParseError(f"the arguments of {self.name} are not JSON: {error}") from None
        if not isinstance(value, dict):
            raise ParseError(f"the arguments of {self.name} are not a JSON object")
        return value


class CustomToolCall(Call):
    """A request to run a tool that takes free text."""

    type: Literal["custom_tool_call"]
    input: str = Field(description="The text for the tool.")
