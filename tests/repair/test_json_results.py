"""Rule 4: the repair converts a result to JSON only where that is exact."""

import json
import logging
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CALLER, USER, P, answer, call, message
from support.repair import Upstream, ask

from ptc_lab import repairing
from ptc_lab.repair.json_results import to_json_text
from ptc_lab.repair.python_repr import repr_to_json

OBJECT = {"type": "object"}
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=12)


@dataclass
class Person:
    name: str
    age: int


class Order(pydantic.BaseModel):
    sku: str
    by: object = None


@given(VALUES)
def test_whatever_python_prints_of_plain_data_comes_back_the_same(value):
    assert json.loads(repr_to_json(str([value]))) == [value]


@pytest.mark.parametrize(
    ("text", "due"),
    [
        ("{'a': None, 'b': (1, -2.5), 'c': (1,), 'd': ()}", {"a": None, "b": [1, -2.5], "c": [1], "d": []}),
        ("sku='a b=c' by=Person(name=\"O'Neil\", age=4)", {"sku": "a b=c", "by": {"name": "O'Neil", "age": 4}}),
        ("None", None),
    ],
)
def test_a_printed_value_becomes_json(text, due):
    assert json.loads(to_json_text(text, OBJECT)) == due


def test_no_digit_is_lost():
    assert to_json_text("{'a': 0.12345678901234567890123}", OBJECT) == '{"a":0.12345678901234567890123}'


@pytest.mark.parametrize(
    "text",
    [
        *("Order placed", "", "1,000", "[1,000]", "[1 2]", "['a' 'b']", "[(1), (2)]", "'quoted'", "{'a': 1} # note"),
        *(
            "{'a': 1, 'a': 2}",
            "{1: 'a'}",
            "{1, 2}",
            "[0x10]",
            "[nan]",
            "[b'x']",
            "{'a': 1",
            "[1]]",
            "[True1]",
            "a=1, b=2",
        ),
        *("__import__('os').getcwd()", "[...]", "DeclinedError(eur=50)", "['\\d']", "[" * 100_000),
        str({"paid": Decimal("12.50")}),
        str({"on": date(2026, 1, 2)}),
    ],
    ids=lambda text: text[:20],
)
def test_any_other_text_goes_on_as_the_same_string(text):
    assert json.loads(to_json_text(text, OBJECT)) == text


@pytest.mark.parametrize(
    ("text", "schema", "is_added", "due"),
    [
        ("12345", {"type": "string"}, False, "12345"),
        ("true", {"type": "string"}, False, "true"),
        ('"quoted by the client"', {"type": "string"}, False, "quoted by the client"),
        ('{"error": "Denied."}', {"type": "string"}, False, {"error": "Denied."}),
        ("{'a': 1}", {"type": "string"}, False, "{'a': 1}"),
        ('{"a": 1}', {"type": "string"}, True, '{"a": 1}'),
        ("12345", {"anyOf": [{"type": "string"}, {"type": "null"}]}, True, "12345"),
        ("None", {"type": ["string", "null"]}, True, "None"),
        ("12345", {"type": ["string", "integer"]}, True, 12345),
        ("12345", {"enum": ["12345", "6"]}, True, "12345"),
        ("12345", {"$ref": "#/$defs/zip", "$defs": {"zip": {"type": "string"}}}, True, "12345"),
        ('"paid"', {"enum": ["paid", "unpaid"]}, True, "paid"),
        ('"Paid", he said', {"type": "string"}, True, '"Paid", he said'),
        ("1,000", {"type": "number"}, False, "1,000"),
        ("True", {"type": "boolean"}, True, True),
        ("a=1", {}, False, "a=1"),
        ("1", {"type": "integer", "enum": None}, False, 1),
    ],
)
def test_the_schema_tells_a_string_from_what_it_looks_like(text, schema, is_added, due):
    assert json.loads(to_json_text(text, schema, is_added_schema=is_added)) == due


def sent(result, programmatic=("f",), caller=CALLER, **declared):
    """Return the request with which the repair passes a result on."""
    first = [P, call(caller=caller)] if caller else [call()]
    upstream = Upstream(replies=[first, [message()]])
    client, tools = upstream.client(programmatic), [{"type": "function", "name": "f", **declared}]
    ask(client, [USER], tools)
    ask(client, [USER, call(), answer(output=result)], tools)
    return upstream.last


@pytest.mark.parametrize(
    ("result", "options", "due"),
    [
        ("{'a': True}", {}, '{"a":true}'),
        ([{"type": "input_text", "text": "{'a': 1}"}], {}, '{"a":1}'),
        ("None", {}, "None"),
        ("status=200", {}, "status=200"),
        ("{'a': True}", {"caller": None}, "{'a': True}"),
        ("No.", {"caller": None, "output_schema": OBJECT}, "No."),
        ("No.", {"caller": None, "programmatic": {"f": OBJECT}}, '"No."'),
        (
            str(Order(sku="a", by=Person("b", 4))),
            {"programmatic": {"f": Order}},
            '{"sku":"a","by":{"name":"b","age":4}}',
        ),
        ([{"type": "input_text", "text": "1"}] * 2, {"output_schema": {"type": "number"}}, '"1\\n1"'),
        ([{"type": "input_image", "file_id": "f"}], {}, [{"type": "input_image", "file_id": "f"}]),
    ],
)
def test_which_results_are_converted(result, options, due):
    assert sent(result, **options)["input"][-1]["output"] == due


def test_text_under_a_schema_is_logged_without_the_text(caplog):
    with caplog.at_level(logging.WARNING, "ptc_lab.repair"):
        sent("PRIVATE", output_schema=OBJECT)
    assert "the result of 'f' is not JSON" in caplog.text and "PRIVATE" not in caplog.text


@pytest.mark.parametrize(
    ("given_schema", "due"),
    [(None, None), (OBJECT, OBJECT), (list[int], {"type": "array", "items": {"type": "integer"}})],
)
def test_a_mapping_gives_each_tool_its_schema(given_schema, due):
    assert sent("[]", {"f": given_schema})["tools"][0].get("output_schema") == due


@pytest.mark.parametrize(
    "programmatic",
    [
        "f",
        [1],
        [""],
        None,
        {"f": "schema.json"},
        {"f": {"type": "dict"}},
        {"f": Upstream},
        {"f": True},
        {"f": {"id": 1}},
        ["f=schema.json"],
    ],
)
def test_a_bad_programmatic_is_refused_at_once(programmatic):
    with pytest.raises(ValueError, match="programmatic"):
        repairing(programmatic)
