"""A function that `tool` wraps still looks like that function."""

import inspect
from functools import partial
from pathlib import Path

import pytest
from pydantic import BaseModel

from ptc_lab import tool


def price(sku: str, *, currency: str = "EUR") -> int:
    """The price in cents."""
    return 5


@pytest.mark.parametrize("options", [{}, {"name": "cost", "description": "Other."}, {"input_schema": None}])
def test_a_tool_keeps_the_signature_name_and_docstring_of_its_function(options):
    made = tool(**options)(price)
    assert inspect.signature(made) == inspect.signature(price)
    assert (made.__name__, made.__doc__, made.__module__) == ("price", "The price in cents.", __name__)


def test_a_tool_made_from_a_partial_keeps_what_is_bound():
    bound = partial(price, "bolt")
    assert inspect.signature(tool(bound)) == inspect.signature(bound)
    assert tool(bound).__name__ == "price"


def test_a_tool_with_a_model_of_its_own_binds_that_models_fields():
    class Query(BaseModel):
        sku: str

    assert tool(price, input_schema=Query).bind({"sku": "bolt"}) == {"sku": "bolt"}


def test_an_output_schema_in_provider_options_replaces_that_of_the_return_type():
    schema = {"type": "number"}
    assert tool(price, provider_options={"output_schema": schema}).output_schema == schema


class Note:
    def __init__(self, path: "Path") -> None:
        self.path = path


def test_a_class_can_be_a_tool_and_its_annotations_are_found_in_its_module():
    made = tool(Note)
    assert made(**made.bind({"path": "a.txt"})).path == Path("a.txt")
