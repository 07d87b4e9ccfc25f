"""Each rule links to a passage about that rule, and the lessons share one form of the loop."""

import ast
import inspect
import re

import pytest
from markdown.extensions.toc import slugify
from support.notebooks import lesson_file

from ptc_lab import contents
from ptc_lab.cells import read_cells
from ptc_lab.contract import RULES
from ptc_lab.teach.figures import loop_parts


@pytest.mark.parametrize("rule", RULES.values(), ids=list(RULES))
def test_the_section_that_a_rule_links_to_cites_it(rule):
    page, anchor = rule.link.split("#")
    (lesson,) = [lesson for lesson in contents.lessons() if lesson.page == page]
    _, *parts = re.split(r"(?m)^ +##+ (.*)$", lesson.notebook.read_text(encoding="utf-8"))
    sections = {slugify(title, "-"): text for title, text in zip(parts[::2], parts[1::2], strict=True)}
    assert f"[[{rule.id}]]" in sections[anchor]


@pytest.mark.parametrize("function", [loop_parts.answer, loop_parts.run_tool])
def test_the_later_lessons_use_the_functions_that_lesson_3_shows(function):
    (cell,) = [cell for cell in read_cells(lesson_file(3).read_text(encoding="utf-8")) if cell.name == "loop"]
    (shown,) = [node for node in ast.parse(cell.code).body if getattr(node, "name", "") == function.__name__]
    _docstring, *body = ast.parse(inspect.getsource(function)).body[0].body
    assert list(map(ast.unparse, body)) == list(map(ast.unparse, shown.body))
