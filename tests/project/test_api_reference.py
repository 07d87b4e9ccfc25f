"""The API reference, docs/api.md, is up to date, and everything in it has a docstring."""

from importlib import import_module

import pytest
from support.paths import ROOT

import ptc_lab
from ptc_lab import chat, standin, teach, today


@pytest.fixture(autouse=True)
def scripts_of_the_docs(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs")


def test_the_page_is_up_to_date():
    script = import_module("make_api_reference")
    assert script.PAGE.read_text(encoding="utf-8") == script.make_page(), "run: python docs/make_api_reference.py"


def test_every_public_name_field_and_method_has_a_docstring():
    public_api = import_module("public_api")
    undocumented = []
    for definition in public_api.public_definitions():
        if not definition.docstring:
            undocumented.append(definition.name)
        for member in public_api.members_of(definition).values():
            if not member.docstring:
                undocumented.append(f"{definition.name}.{member.name}")
    assert not undocumented, f"these need a docstring: {', '.join(undocumented)}"


@pytest.mark.parametrize(
    ("prefix", "module"), [("", ptc_lab), ("chat.", chat), ("standin.", standin), ("teach.", teach), ("today.", today)]
)
def test_the_page_has_every_name_that_the_package_exports_when_it_runs(prefix, module):
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    for name in module.__all__:
        assert f"### `{prefix}{name}`\n" in page or f"The module `ptc_lab.{name}`" in page
