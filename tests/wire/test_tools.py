"""Tools: their definitions and schemas, the arguments that they take and the results that they give."""

import asyncio
import enum
import inspect
import json
import re
import socket
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest
from jsonschema import Draft202012Validator
from openai.types.chat import ChatCompletionCustomToolParam
from openai.types.responses import ToolParam
from pydantic import (
    UUID4,
    Base64Str,
    BaseModel,
    Field,
    HttpUrl,
    PlainSerializer,
    RootModel,
    SecretStr,
    TypeAdapter,
    ValidationError,
    computed_field,
)
from support import call
from typing_extensions import TypedDict

from ptc_lab import FunctionTool, chat, parse_output, to_input, to_tools, tool
from ptc_lab.wire.tools import CustomTool, Namespace

SEARCH = {"type": "tool_search"}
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
        ({"name": "a" * 65}, "over 64 characters"),
        ({"name": "a" * 129, "namespace": "n"}, "over 128 characters"),
        ({"namespace": "a.b"}, "namespace: 'a.b'"),
        ({"namespace": 3}, "namespace: 3"),
        ({"function": "f"}, "f.function"),
        ({"needs_approval": "always"}, "f.needs_approval"),
        ({"needs_approval": asyncio.sleep}, "f.needs_approval"),
        ({"defer_loading": "no"}, "f.defer_loading"),
        *[({"timeout": each}, "f.timeout") for each in (0, -1, True, "3", float("nan"), float("inf"))],
        ({"input_schema": RootModel[Box | Bag]}, "one 'object'"),
        ({"input_schema": shape() | {"anyOf": [shape()]}}, "never `anyOf`"),
        ({"input_schema": shape(a=TEXT | {"format": "uri"})}, "a.format: .*'uri'"),
        ({"input_schema": shape(a={"enum": list(range(1001))})}, "1,000 enum values, not 1,001"),
        ({"input_schema": shape(a={"enum": [f"{n:060}" for n in range(251)]})}, "15,000 characters"),
        ({"input_schema": shape(a={"const": "x" * 120_000})}, "120,000 characters"),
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
        ({"input_schema": shape(a={"$ref": "other.json#/properties"})}, "points at nothing"),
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
        SEARCH,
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


def taking(annotation, returns=str):
    def f(a: annotation) -> returns: ...

    return tool(f)


def test_namespaces_are_merged_and_the_search_tool_comes_once():
    plain = FunctionTool(name="f", namespace="crm", defer_loading=True)
    note = CustomTool(name="g", namespace=Namespace("crm", "Customers."))
    other = FunctionTool(name="f", namespace="shop")
    crm = {"type": "namespace", "name": "crm", "description": "Customers."}
    sent = to_tools([plain, other, note])
    assert sent == [
        crm | {"tools": [plain.definition(), note.definition()]},
        {"type": "namespace", "name": "shop", "description": "shop", "tools": [other.definition()]},
        SEARCH,
    ]
    assert (note.namespace, pack.namespace, repr(note)) == ("crm", None, "CustomTool('g')")
    assert [TypeAdapter(ToolParam).validate_python(each)["type"] for each in sent]
    native, client = crm | {"tools": [{"type": "custom", "name": "h"}]}, SEARCH | {"execution": "client"}
    assert to_tools([client, native, plain]) == [client, crm | {"tools": [*native["tools"], plain.definition()]}]
    with pytest.raises(ValueError, match="two tools are named 'f'"):
        to_tools([plain, plain])
    with pytest.raises(ValueError, match="description"):
        Namespace("crm", None)


def test_chat_has_no_namespaces_and_sends_a_deferred_tool_whole():
    assert chat.to_tools([FunctionTool(name="f", defer_loading=True), SEARCH]) == chat.to_tools(
        [FunctionTool(name="f")]
    )
    with pytest.raises(ValueError, match="no namespaces, such as 'crm'"):
        chat.to_tools([FunctionTool(name="f", namespace="crm")])


def test_a_custom_tool_has_its_grammar_where_each_format_wants_it():
    grammar = {"syntax": "regex", "definition": "a+"}
    made = CustomTool(name="f", format={"type": "grammar", **grammar}, function=str.upper)
    assert made.definition() == {"type": "custom", "name": "f", "description": "", "format": made.format}
    (nested,) = chat.to_tools([made])
    assert nested["custom"]["format"] == {"type": "grammar", "grammar": grammar}
    assert TypeAdapter(ChatCompletionCustomToolParam).validate_python(nested) == nested
    assert (made("a"), made.output_schema) == ("A", None)
    with pytest.raises(ValueError, match=r"f\.format"):
        CustomTool(name="f", format=grammar)


class Delete(BaseModel):
    id: str


class Archive(BaseModel):
    id: str
    folder: str = Field("old", min_length=1)


@dataclass
class Move:
    id: str
    to: str = "inbox"


class Now(BaseModel):
    do: Delete


class Later(BaseModel):
    do: Archive


class Short(BaseModel):
    id: str = Field(max_length=1)


class Numbered(BaseModel):
    id: int


class Flagged(BaseModel):
    id: Literal["x", "y"]


class Pair(BaseModel):
    one: Archive
    other: Delete


class Halves(BaseModel):
    one: Archive
    other: Archive


class Explained(Archive):
    reason: str


class Wrapped(TypedDict):
    do: Archive


DELETE, ARCHIVE = {"id": "a"}, {"id": "a", "folder": None}


@pytest.mark.parametrize(
    ("annotation", "sent", "received"),
    [
        (Delete | Archive, ARCHIVE, Archive(id="a")),
        (Archive | Delete | None, DELETE, Delete(id="a")),
        (Delete | Archive | Move, {"id": "a", "to": None}, Move(id="a")),
        (list[Delete | Archive], [ARCHIVE, DELETE], [Archive(id="a"), Delete(id="a")]),
        (list[Delete] | list[Archive], [ARCHIVE], [Archive(id="a")]),
        (tuple[int, Delete | Archive], [1, ARCHIVE], (1, Archive(id="a"))),
        (Now | Later, {"do": ARCHIVE}, Later(do=Archive(id="a"))),
        (Later | Now, {"do": DELETE}, Now(do=Delete(id="a"))),
        (Now | Wrapped, {"do": ARCHIVE}, {"do": Archive(id="a")}),
        (Numbered | Delete, {"id": "1"}, Delete(id="1")),
        (Now | Later | Short, {"do": {"id": "a", "folder": "x"}}, Later(do=Archive(id="a", folder="x"))),
        (Now | Later, {"do": DELETE, "surprise": []}, Now(do=Delete(id="a"))),
        (list[Delete] | list[list[Delete]], [[DELETE]], [[Delete(id="a")]]),
        (Delete, DELETE | {"surprise": {}}, Delete(id="a")),
        (list[Delete | Archive] | list[Move], [ARCHIVE, DELETE], [Archive(id="a"), Delete(id="a")]),
        (Pair | Halves, {"one": ARCHIVE, "other": ARCHIVE}, Halves(one=Archive(id="a"), other=Archive(id="a"))),
        (Delete | Archive, ARCHIVE | {"surprise": 1}, Archive(id="a")),
        (list[Delete | Archive], [ARCHIVE, ARCHIVE], [Archive(id="a")] * 2),
        (Short | Delete, {"id": "long"}, Delete(id="long")),
        (Flagged | Delete, {"id": "x"}, Flagged(id="x")),
        (Flagged | Delete, DELETE, Delete(id="a")),
        (Explained | Delete, DELETE, Delete(id="a")),
        (Move | Archive, DELETE, Move(id="a")),
        (Delete | Archive, {"id": "a", "surprise": 1}, Delete(id="a")),
    ],
)
def test_a_union_gives_the_member_whose_form_was_sent(annotation, sent, received):
    assert taking(annotation).bind({"a": sent}) == {"a": received}


def test_a_bad_member_of_a_union_is_an_error_and_never_another_member():
    with pytest.raises(ValidationError, match=r"a\.0\.folder"):
        taking(list[Delete | Archive]).bind({"a": [{"id": "a", "folder": ""}]})
    with pytest.raises(ValidationError, match=r"a\.folder"):
        taking(Delete | Archive).bind({"a": {"id": "a", "folder": 3}})
    with pytest.raises(ValidationError, match=r"a\.reason"):
        taking(Delete | Explained).bind({"a": ARCHIVE})
    with pytest.raises(ValidationError):
        taking(Delete | Archive).bind({"a": []})
    with pytest.raises(ValidationError, match=r"a\.do\.folder"):
        taking(Now | Later).bind({"a": {"do": {"id": "a", "folder": 3}}})


@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        (HttpUrl, "https://example.com/", "nowhere"),
        (Path | None, "a/b", 1),
        (bytes, "abc", 1),
        (Base64Str, "YQ==", "Y"),
        (SecretStr, "abc", 1),
        (UUID4, "9f1c2b1e-5a0b-4c3d-8e7f-0123456789ab", "x"),
        (Decimal, "1.5", "x"),
        (Annotated[str, Field(pattern=re.compile("^(?!x)"))], "a", "x"),
        (date, "2026-01-01", "x"),
        (tuple[int, str], [1, "a"], ["a", 1]),
        (tuple[int, int], [1, 2], [1]),
        (Literal[tuple(f"v{n}" for n in range(1001))], "v7", "x"),
        (Literal[(*range(1000), "a")], "a", "x"),
    ],
    ids=lambda each: str(each)[:20],
)
def test_what_strict_mode_cannot_say_is_checked_on_our_side(annotation, good, bad):
    made = taking(annotation)
    assert FunctionTool(name="f", input_schema=made.input_schema).input_schema == made.input_schema
    assert "(?!" not in str(made.input_schema)
    Draft202012Validator(made.input_schema).validate({"a": good})
    made.bind({"a": good})
    with pytest.raises(ValidationError):
        made.bind({"a": bad})


class Price(BaseModel):
    net: Decimal = Field(Decimal(1), alias="netPrice")

    @computed_field
    def gross(self) -> Decimal:
        return self.net * 2


class Row(TypedDict, total=False):
    net: Decimal


def output(value, returns=str):
    (item,) = parse_output([call()])
    answer = to_input([item.result(value, taking(int, returns))])[0]
    json.dumps(answer, ensure_ascii=False).encode()
    return answer["output"]


@pytest.mark.parametrize(
    ("returns", "value", "text"),
    [
        (Decimal, Decimal("1.10"), '"1.10"'),
        (Decimal, Decimal("1E+3"), '"1E+3"'),
        (Decimal | None, 1.5, '"1.5"'),
        (dict[str, list[Decimal]], {"a": [Decimal(1)]}, '{"a":["1"]}'),
        (Row, {"net": Decimal(1)}, '{"net":"1"}'),
        (Price, Price(), '{"netPrice":"1","gross":"2"}'),
        (list[Price], [{"net": 2}], '[{"netPrice":"2","gross":"4"}]'),
        (Move, Move("a"), '{"id":"a","to":"inbox"}'),
        (list[Any], [Decimal(1), (Decimal(2),)], "[1,[2]]"),
        (bytes, b"a", '"a"'),
        (set[int], {1}, "[1]"),
        (timedelta, timedelta(days=1), '"P1D"'),
        (int, Decimal(3), "3"),
        (int, "3", "3"),
        (int, True, "1"),
        (float, Decimal("0.5"), "0.5"),
        (Annotated[Decimal, PlainSerializer(float, return_type=float)], Decimal("0.5"), "0.5"),
        (Annotated[int, PlainSerializer(str, return_type=str)], 3, '"3"'),
        (dict[str, Any], {"a": Decimal("1.10"), True: Decimal("Infinity")}, '{"a":1.10,"true":"Infinity"}'),
        (Delete, Delete.model_construct(id="\ud83d"), '{"id":"\\ud83d"}'),
    ],
)
def test_a_result_matches_its_declared_schema(returns, value, text):
    assert output(value, returns) == text
    Draft202012Validator(taking(int, returns).output_schema).validate(json.loads(text))


class Failure(BaseModel):
    error: str


@pytest.mark.parametrize("returns", [Price, Row, Move, int, list[Row], Annotated[int, PlainSerializer(str, str)]])
def test_a_result_of_another_shape_goes_through(returns):
    assert output({"error": "no"}, returns) == '{"error":"no"}'
    if returns in (Price, Row, Move):
        assert output(Failure(error="no"), returns) == '{"error":"no"}'


@pytest.mark.parametrize("returns", [float, str])
def test_nan_is_no_json(returns):
    with pytest.raises(ValueError, match="JSON"):
        output(float("nan"), returns)


def test_text_is_quoted_unless_it_is_already_the_promised_object_or_array():
    assert output("[1]", list[Any]) == "[1]"
    assert output("[1", list[Any]) == '"[1"'


def test_a_list_that_does_not_start_with_a_content_part_is_json():
    assert output(["a", {"type": "input_text", "text": "b"}]) == '["a",{"type":"input_text","text":"b"}]'


def test_a_content_part_keeps_the_fields_that_are_not_text():
    part = {"type": "input_image", "file_id": "f", "image_url": None}
    assert output([part]) == [part]


def test_half_a_surrogate_pair_travels_as_an_escape():
    assert output("é\ud83d") == "é\\ud83d"
    assert output([{"type": "input_text", "text": "\ud83d"}]) == [{"type": "input_text", "text": "\\ud83d"}]
    assert output('{"id":"\ud83d"}', Delete) == output(Delete(id="\ud83d")) == '{"id":"\\ud83d"}'
    assert output({"\ud83d": Decimal(1)}) == '{"\\ud83d":1}'
    assert parse_output([call()])[0].error("\ud83d").output == '{"error":"\\ud83d"}'


def find(db: "Unimported", query: "str", *, user: str = "all") -> "list[str]":  # noqa: F821
    """Find."""
    return [db, query, user]


class Finder:
    async def __call__(self, query: "str", user: str = "all") -> "list[str]":
        """Find."""
        return [query, user]


def test_a_partial_hides_what_it_binds():
    made = tool(partial(find, "db", user="ann"))
    assert (made.name, made.description, made.input_schema["required"]) == ("find", "Find.", ["query"])
    assert made(**made.bind({"query": "q"})) == ["db", "q", "ann"]
    with pytest.raises(ValidationError):
        made.bind({"query": "q", "user": "bob"})
    assert tool(partial(made, query="q")).input_schema["required"] == []


def test_a_callable_object_needs_a_name_and_may_be_async():
    with pytest.raises(ValueError, match=r"Finder.*name="):
        tool(Finder())
    for function, user in ((Finder(), "all"), (partial(Finder(), user="ann"), "ann")):
        made = tool(function, name="find")
        assert made.description == "Find."
        assert inspect.iscoroutinefunction(made.function)
        assert asyncio.run(made(**made.bind({"query": "q"}))) == ["q", user]
