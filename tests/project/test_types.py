"""The public API under `mypy --strict`: the docs' examples pass, and wrong uses do not."""

import os
import re
import subprocess
import sys
from collections import defaultdict

import pytest
from support.paths import ROOT

EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if EXAMPLE.search(page.read_text("utf-8"))
]
ERROR = re.compile(r"(?P<module>\w+)\.py:(?P<line>\d+): error: (?P<message>.*)")

PRELUDE = """
from typing import Any, assert_type

import openai
from openai.types.responses import ResponseInputItemParam, ToolParam

import ptc_lab
from ptc_lab import CustomTool, FunctionTool, PTCError, chat, check, run, standin, to_input, to_tools, today, tool


@tool
def stock(sku: str) -> int:
    return 1


@tool(allowed_callers=["programmatic"], timeout=2)
async def order(sku: str, *, units: int = 1) -> str:
    return sku


client = standin.client()
error = PTCError()
native: ToolParam = {"type": "web_search"}
question: ResponseInputItemParam = {"role": "user", "content": "Go."}
"""
RIGHT = [
    "check(error.transcript)",
    'check([{"request": {"input": "Go."}, "response": None}])',
    'check(ptc_lab.read("run.jsonl"))',
    'assert_type(stock("bolt"), int)',
    'async def use() -> None: assert_type(await order("bolt", units=2), str)',
    "assert_type(stock.__name__, str)",
    "base: FunctionTool = stock",
    'mixed = [stock, order]; run(client, model="m", input="Go.", tools=mixed)',
    'kinds = [stock, CustomTool(name="shout")]; to_tools(kinds)',
    'FunctionTool(name="f", output_schema=int | None)',
    'FunctionTool(name="f", output_schema=list[int])',
    'client.responses.create(model="m", input=to_input([question]), tools=to_tools([stock, native]))',
    'client.responses.create(model="m", input=today.to_input([]), tools=today.to_tools([stock]))',
    'client.chat.completions.create(model="m", messages=chat.to_messages([]), tools=chat.to_tools([stock]))',
    'ptc_lab.parse_stream(client.responses.create(model="m", input="Go.", stream=True), on_event=print)',
    'openai.OpenAI(http_client=ptc_lab.repairing(programmatic=["stock"], verify=False))',
    'openai.AsyncOpenAI(http_client=ptc_lab.async_repairing(programmatic={"stock": int}))',
    'openai.OpenAI(http_client=ptc_lab.recording("run.jsonl", timeout=5))',
    'standin.client(standin.script({"call": "stock", "arguments": {}}), seed=1)',
    """assert_type(ptc_lab.conformance(lambda url: None, ["stock({})"]).ok, bool)""",
]
WRONG = [
    'ptc_lab.run(standin.client(), input="Go.", api="grpc")',
    'ptc_lab.run(standin.client(), input="Go.", max_turn=3)',
    'ptc_lab.resume(standin.client(), "", approve={"call_1": "yes"})',
    'cents: int = ptc_lab.run(standin.client(), input="Go.").parsed',
    'ptc_lab.recording("run.jsonl", timeuot=3)',
    "from ptc_lab import rnu",
    "ptc_lab.chekc",
    'tool(alowed_callers=["direct"])',
    'tool(len, alowed_callers=["direct"])',
    'tool(timeout="2")',
    "tool(function=len)",
    "stock(1)",
    'stock(skew="bolt")',
    'text: str = stock("bolt")',
    'pending = order("bolt", 2)',
    'FunctionTool(name="f", defer=True)',
    'CustomTool(name="f", strict=True)',
    "to_tools([len])",
    'to_input(["Go."])',
    "check(7)",
    'check("run.jsonl", no_programs=True)',
    "chat.parse_stream([], on_event=7)",
    "today.parse([])",
    'standin.client(programme="text(1)")',
    'standin.serve(port="80")',
    'ptc_lab.conformance("agent.py", [])',
    'ptc_lab.repairing(programatic=["stock"])',
    "openai.OpenAI(http_client=ptc_lab.async_repairing())",
]


def module_name(page):
    return "page_" + page.stem.replace("-", "_")


def examples_in(page):
    """Return a page's examples as one module, each line at the number that it has in the page."""
    text = page.read_text("utf-8")
    # An example may leave its own functions unannotated.
    source = "# mypy: allow-untyped-defs, allow-untyped-calls, allow-incomplete-defs\n"
    for example in EXAMPLE.finditer(text):
        lines_before = text.count("\n", 0, example.start(1))
        source += "\n" * (lines_before - source.count("\n")) + example[1]
    return source


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """What one run of mypy reports: for each module, the messages by line number."""
    folder = tmp_path_factory.mktemp("types")
    sources = {module_name(page): examples_in(page) for page in PAGES}
    sources["uses"] = PRELUDE + "\n".join([*RIGHT, *WRONG])
    for name, source in sources.items():
        (folder / f"{name}.py").write_text(source, encoding="utf-8")

    options = ["--strict", "--follow-imports=silent", "--cache-dir", str(ROOT / ".mypy_cache" / "examples")]
    command = [sys.executable, "-m", "mypy", *options, *(f"{name}.py" for name in sources)]
    environment = {**os.environ, "MYPYPATH": str(ROOT / "src")}
    environment.pop("PYTHONPATH", None)
    finished = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert finished.returncode == 1, finished.stdout + finished.stderr  # 2 means that it could not check

    found = defaultdict(dict)
    for error in ERROR.finditer(finished.stdout):
        found[error["module"]][int(error["line"])] = error["message"]
    return found


def line_of(use):
    return PRELUDE.count("\n") + 1 + [*RIGHT, *WRONG].index(use)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_the_docs_type_check(errors, page):
    assert errors[module_name(page)] == {}


@pytest.mark.slow
def test_right_uses_are_accepted(errors):
    first_wrong = line_of(WRONG[0])
    assert {line: message for line, message in errors["uses"].items() if line < first_wrong} == {}


@pytest.mark.slow
@pytest.mark.parametrize("use", WRONG)
def test_a_wrong_use_is_rejected(errors, use):
    assert line_of(use) in errors["uses"]
