"""The types of item that a response or a request can hold, as frozen pydantic models.

Each model keeps the fields that it does not declare, and remembers which fields were sent. That is how an item can go
back to the API exactly as it came.

A field's `description` is the short caption that lesson 3 and the site's reference page show beside its value. That
page also shows the docstring of each type, as one line of plain text.
"""

from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from .errors import ParseError
from .json_values import Json, loads
from .kinds import text_of
from .results import HasOutputSchema, encode_result


class Item(BaseModel):
    """One entry of a response's `output` or a request's `input`. It is the base class of every item type.

    An item of a type that this library does not know is a plain `Item`. Its fields are attributes all the same, and
    `to_input` sends all of them back. Items cannot be changed.
    """

    model_config = ConfigDict(frozen=True, extra="allow", strict=True, defer_build=True)

    type: str = Field(description="Which kind of item this is.")
    """The kind of item, such as "message", "program" or "function_call"."""

    @classmethod
    def validated(cls, fields: Json) -> Self:
        """Return an item made from a dict. This is `model_validate` with less overhead, for thousands of calls."""
        item: Self = cls.__pydantic_validator__.validate_python(fields)
        return item


class Caller(BaseModel):
    """Who made a call: a program, or the model directly. The call's output must carry the same caller."""

    model_config = Item.model_config

    type: str
    """Either "program" or "direct". Any other value is kept as it is."""
    caller_id: str | None = None
    """The `call_id` of the program that made the call. It is required if `type` is "program"."""

    def model_post_init(self, context: Any, /) -> None:
        """Raise ValueError if a program caller has no `caller_id`. Pydantic calls this after it has set the fields."""
        if self.type == "program" and not self.caller_id:
            raise ValueError("a program caller needs a caller_id")


@lru_cache(64)
def _shared_program_caller(caller_id: str) -> Caller:
    return Caller(type="program", caller_id=caller_id)


def _share_caller(raw: Any) -> Any:
    """Return the same Caller object for all calls of one program. That halves the objects in a large response."""
    if isinstance(raw, dict) and len(raw) == 2 and raw.get("type") == "program":
        caller_id = raw.get("caller_id")
        if caller_id and isinstance(caller_id, str):
            return _shared_program_caller(caller_id)
    return raw


_ShareCaller = BeforeValidator(_share_caller)


class Message(Item):
    """Text from the assistant to the user, or from the user to the assistant."""

    type: Literal["message"]
    id: str | None = Field(None, description="The id of this item.")
    """The id that the API gave this item, if any."""
    role: str = Field(description="Who wrote the message.")
    """The author, such as "assistant" or "user"."""
    content: str | list[Json] | None = Field(description="The text, usually as a list of parts.")
    """The content as it came: a string, a list of parts, or None. Use `text` to read it."""
    phase: str | None = Field(None, description="commentary during the work, final_answer at the end. Send it back.")
    """Either "commentary", for a remark while the model is still working, or "final_answer". Not all models set it."""

    @property
    def text(self) -> str:
        """The text of all parts as one string, including a refusal."""
        return text_of(self.content)


class Reasoning(Item):
    """The model's private thinking. Send it back in the same position."""

    type: Literal["reasoning"]
    id: str | None = Field(None, description="The id of this item.")
    """The id that the API gave this item, if any."""
    summary: list[Json] | None = Field(None, description="A readable summary, if you asked for one.")
    """The parts of a readable summary. There are none unless the request asked for a summary."""
    content: list[Json] | None = Field(None, description="Readable reasoning, if the model gives it.")
    """The parts of the reasoning text, from a model that shows it."""
    encrypted_content: str | None = Field(None, description="The reasoning, encrypted, for use when store is false.")
    """The reasoning in a form that only the API can read. It lets the model go on when the API stores nothing."""


class Program(Item):
    """JavaScript that the model wrote to call your tools. The API runs it, and you only send it back."""

    type: Literal["program"]
    id: str = Field(description="The id of this item. It must go back, and it must start with cm.")
    """The id that the API gave this item. Do not confuse it with `call_id`."""
    call_id: str = Field(description="The id of the program. Its calls and its result refer to it.")
    """The id that links the program to its calls, as their `caller.caller_id`, and to its `ProgramOutput`."""
    code: str = Field(description="The JavaScript. The API sends it only once.")
    """The JavaScript source. Later responses do not repeat it, so keep this item."""
    fingerprint: str = Field(description="Opaque. Send it back unchanged.")
    """A value that only the API can read. It must go back unchanged."""


class ProgramOutput(Item):
    """The result of a program that has ended. The model reads it."""

    type: Literal["program_output"]
    id: str = Field(description="The id of this item. It must go back.")
    """The id that the API gave this item."""
    call_id: str = Field(description="The call_id of the program that ended.")
    """The `call_id` of the `Program` that this result belongs to."""
    result: str = Field(description="What the program passed to text(). The model reads this.")
    """The text that the program produced with `text()`."""
    status: str = Field(description="completed or incomplete.")
    """Either "completed" or "incomplete"."""


class CallOutput(Item):
    """A tool output: the item that answers a call. `Call.result` and `Call.error` make one."""

    call_id: str = Field(description="The call that this answers.")
    """The `call_id` of the call that this item answers."""
    output: str | list[Json] = Field(description="The result. If the tool has an output_schema, it must be JSON.")
    """The tool's result, as text or as a list of content parts. If the tool has an `output_schema`, it is JSON text."""
    caller: Annotated[Caller | None, _ShareCaller] = Field(
        None, description="A copy of the call's caller. The API finds the program by it."
    )
    """A copy of the call's `caller`. It tells the API which program to resume."""


class FunctionCallOutput(CallOutput):
    """The tool output that you send for a function_call."""

    type: Literal["function_call_output"]


class CustomToolCallOutput(CallOutput):
    """The tool output that you send for a custom_tool_call."""

    type: Literal["custom_tool_call_output"]


class Call(Item):
    """A call to one of your tools. It is the base class of `FunctionCall` and `CustomToolCall`.

    Run the tool, and send back `call.result(value)` or `call.error(message)`.
    """

    id: str | None = Field(None, description="The id of this item.")
    """The id that the API gave this item, if any. Do not confuse it with `call_id`."""
    call_id: str = Field(description="The id of the call. Your tool output repeats it.")
    """The id that links the call to its tool output."""
    name: str = Field(description="The tool to run.")
    """The name of the tool to run."""
    namespace: str | None = Field(None, description="The tool's group, if it has one. Send it back.")
    """The name of the tool's namespace, if it is in one."""
    status: str | None = Field(None, description="A program's call says in_progress. Run it anyway.")
    """The status that the API reports. A program's call says "in_progress" even though it is ready to run."""
    caller: Annotated[Caller | None, _ShareCaller] = Field(
        None, description="Who made the call. caller_id is the call_id of the program that waits for it."
    )
    """Who made the call. A direct call may have no caller."""

    @property
    def from_program(self) -> bool:
        """Whether a program made this call. If not, the model made it directly."""
        return self.caller is not None and self.caller.type == "program"

    def result(self, value: object, tool: HasOutputSchema | None = None) -> CallOutput:
        """Return the tool output for this call. It gets the call's `call_id` and `caller`, which the API needs.

        Args:
            value: What the tool returned. A string or a list of content parts is sent as it is, and the rest as JSON.
            tool: The tool that ran. If it has an `output_schema`, every value is sent as JSON, as the API requires.
        """
        output = encode_result(value, tool)
        fields: Json = {"type": f"{self.type}_output", "call_id": self.call_id, "output": output}
        if self.caller is not None:
            fields["caller"] = self.caller
        if self.type == "function_call":
            return FunctionCallOutput.validated(fields)
        return CustomToolCallOutput.validated(fields)

    def error(self, message: str) -> CallOutput:
        """Return a tool output that reports a failure, as `{"error": message}`.

        It is JSON because the API refuses plain text from a tool that has an `output_schema`.
        """
        return self.result({"error": str(message)})


class FunctionCall(Call):
    """A call to one of your function tools, from the model or from a program."""

    type: Literal["function_call"]
    arguments: str = Field(description="The arguments, as JSON text.")
    """The JSON text exactly as it came, which is what goes back to the API. Use `parsed_arguments` to read it."""

    @property
    def parsed_arguments(self) -> dict[str, Any]:
        """The arguments as a new dict. A number that a float would round is a `Decimal`.

        Raises ParseError if the arguments are not a JSON object. Blank arguments give an empty dict.
        """
        try:
            value = loads(self.arguments.strip() or "{}")
        except ValueError as error:
            raise ParseError(f"the arguments of {self.name} are not JSON: {error}") from None
        if not isinstance(value, dict):
            raise ParseError(f"the arguments of {self.name} are not a JSON object")
        return value


class CustomToolCall(Call):
    """A call to a custom tool, which takes free text instead of JSON arguments."""

    type: Literal["custom_tool_call"]
    input: str = Field(description="The text for the tool.")
    """The text to pass to the tool."""
