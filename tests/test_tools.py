import enum
import socket
from typing import Annotated, Literal

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field

from ptc_lab import FunctionTool, chat, to_tools, tool

HOSTED = {"type": "programmatic_tool_calling"}
TEXT = {"type": "string"}


def shape(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


class Box(BaseModel):
    kind: Literal["box"]
    size: Size = Field(description="How big.")
    count: int = Field(3, description="How many.")


class Bag(BaseModel):
    kind: Literal["bag"]
    count: int | None


class Tree(BaseModel):
    children: list["Tree"] = []


@tool
def pack(
    things: list[Annotated[Box | Bag, Field(discriminator="kind")]],
    json: str = "plain",
    _note: str | None = None,
    spare: list[Box] | None = None,
) -> Box:
    """Pack things."""
    return things[0]


def test_a_function_gives_name_description_and_strict_schemas():
    definition = pack.definition()
    assert (definition["name"], definition["description"], definition["strict"]) == ("pack", "Pack things.", True)
    assert definition["parameters"]["required"] == ["things", "json", "_note", "spare"]
    assert definition["parameters"]["properties"]["json"] == {"anyOf": [TEXT, {"type": "null"}]}
    box = definition["parameters"]["$defs"]["Box"]
    assert (box["additionalProperties"], box["required"]) == (False, ["kind", "size", "count"])
    assert box["properties"]["count"]["description"] == "How many."
    assert "size" in definition["output_schema"]["properties"]
    assert (pack([7]), repr(pack)) == (7, "FunctionTool('pack')")


def test_null_gives_the_default_back_at_every_depth():
    box = {"kind": "box", "size": "small", "count": None}
    sent = {"things": [box, {"kind": "bag", "count": None}], "json": None, "_note": None, "spare": [box]}
    Draft202012Validator(pack.input_schema).validate(sent)
    whole = Box(kind="box", size=Size.SMALL, count=3)
    assert pack.bind(sent) == {
        "things": [whole, Bag(kind="bag", count=None)],
        "json": "plain",
        "_note": None,
        "spare": [whole],
    }


def test_prose_has_no_output_schema_and_a_tool_may_take_nothing():
    @tool(name="now", allowed_callers=["programmatic"])
    def clock() -> str:
        return "noon"

    assert (clock.name, clock.output_schema, clock.allowed_callers) == ("now", None, ["programmatic"])
    assert clock.input_schema == FunctionTool(name="f").input_schema == shape() | {"additionalProperties": False}


def test_models_may_be_recursive_and_strict_may_be_off():
    strict = FunctionTool(name="f", input_schema=Tree, output_schema=Tree)
    assert (strict.input_schema["type"], strict.input_schema["required"]) == ("object", ["children"])
    loose = FunctionTool(name="f", input_schema=Tree, strict=False)
    assert "required" not in loose.input_schema
    assert loose.bind({}) == strict.bind({"children": None}) == {"children": []}
    with pytest.raises(ValueError, match="Extra inputs"):
        pack.bind({"things": [], "surprise": 1})


def test_a_handwritten_schema_is_closed_at_every_depth_and_not_modified():
    given = shape(rows={"type": "array", "items": shape(a={"type": ["string", "null"]})})
    made = tool(lambda: None, name="f", input_schema=given)
    assert made.input_schema["properties"]["rows"]["items"]["additionalProperties"] is False
    assert "additionalProperties" not in str(given)
    assert made.bind({"a": None}) == {"a": None}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": "a b"}, "name: 'a b'"),
        ({"allowed_callers": []}, "f.allowed_callers"),
        ({"allowed_callers": ["both"]}, "f.allowed_callers"),
        ({"allowed_callers": "direct"}, "f.allowed_callers"),
        ({"provider_options": {"allowed_callers": ["both"]}}, "f.allowed_callers"),
        ({"provider_options": {"strict": False}}, "provider_options.strict"),
        ({"output_schema": TEXT, "provider_options": {"output_schema": TEXT}}, "provider_options.output_schema"),
        ({"output_schema": {"type": "object", "required": ["a"]}}, "output_schema.required: 'a'"),
        ({"input_schema": TEXT}, "input_schema.type"),
        ({"input_schema": shape(a=TEXT | {"items": TEXT})}, "properties.a.items: only an array"),
        ({"input_schema": shape(a=TEXT | {"properties": {}})}, "properties.a.properties: only an object"),
        ({"input_schema": shape(a={"type": "str"})}, "properties.a.type: 'str'"),
        ({"input_schema": shape(a="string")}, "properties.a: a schema is an object"),
        ({"input_schema": shape(a=TEXT | {"required": True})}, "properties.a.required: expected a list"),
        ({"input_schema": shape(a={"$ref": "#/$defs/No"})}, "points at nothing"),
        ({"input_schema": shape(a=TEXT) | {"required": []}}, "properties.a: .*Add it to `required`"),
        ({"input_schema": shape() | {"additionalProperties": True}}, "no free keys"),
        ({"input_schema": shape(a={"oneOf": [TEXT]})}, "no `oneOf`"),
        ({"input_schema": shape(a={})}, "needs a `type`"),
        ({"input_schema": shape(a={"type": "array"})}, "needs an array's `items`"),
    ],
)
def test_a_mistake_is_refused_at_definition_with_its_path(options, cause):
    with pytest.raises(ValueError, match=cause):
        FunctionTool(**{"name": "f", **options})


def untyped(a): ...
def starred(*a: int): ...
def opaque(a: socket.socket): ...


@pytest.mark.parametrize(
    ("function", "cause"), [(untyped, "untyped.a: add a type"), (starred, "named"), (opaque, "no JSON Schema")]
)
def test_a_function_that_cannot_be_a_tool_is_refused(function, cause):
    with pytest.raises(ValueError, match=cause):
        tool(function)


def test_the_hosted_tool_comes_once_and_reads_the_merged_definition():
    merged = FunctionTool(name="f", provider_options={"allowed_callers": ["programmatic"], "defer_loading": True})
    assert to_tools([HOSTED, merged, {"type": "web_search"}, HOSTED]) == [
        merged.definition(),
        {"type": "web_search"},
        {"type": "tool_search"},
        HOSTED,
    ]
    assert merged.definition()["defer_loading"] is True
    assert to_tools([{"type": "namespace", "name": "n", "tools": [merged.definition()]}])[-1] == HOSTED
    assert HOSTED not in to_tools([pack])


def test_bad_tool_lists_and_calls_are_refused():
    with pytest.raises(ValueError, match="two tools are named 'pack'"):
        to_tools([pack, {"type": "custom", "name": "pack"}])
    with pytest.raises(ValueError, match="@tool"):
        to_tools([untyped])
    with pytest.raises(TypeError, match="without a function"):
        FunctionTool(name="f")()


def test_chat_nests_tools_and_refuses_ptc():
    both = FunctionTool(name="f", allowed_callers=["direct", "programmatic"], output_schema=TEXT)
    native = {"type": "function", "function": {"name": "g"}}
    inner = {"name": "f", "description": "", "strict": True, "parameters": both.input_schema}
    assert chat.to_tools([both, native]) == [{"type": "function", "function": inner}, native]
    for only in (HOSTED, FunctionTool(name="f", allowed_callers=["programmatic"])):
        with pytest.raises(ValueError, match="no Programmatic Tool Calling"):
            chat.to_tools([only])
