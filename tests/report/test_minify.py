"""The build removes whole-line comments and indentation from scripts and styles, and nothing else."""

import pytest

from ptc_lab.report.minify import minify_css, minify_js


def test_a_script_loses_its_comments_and_indentation_but_keeps_its_line_breaks():
    source = "// Adds one.\n/*\n * More.\n */\nfunction next(n) {\n\n  // Why.\n  const m = n + 1\n  return m\n}\n"
    assert minify_js(source) == "function next(n) {\nconst m = n + 1\nreturn m\n}\n"


def test_a_stylesheet_loses_its_comments_and_indentation():
    source = "/*\n * Links.\n */\n\na {\n  /* Why. */\n  color: red;\n}\n"
    assert minify_css(source) == "a{color:red}"


@pytest.mark.parametrize("minify", [minify_css, minify_js])
@pytest.mark.parametrize(
    "source",
    [
        'url("file:///")\n',
        'content: "/* not a comment */"\n',
        "/* first */ code /* second */\n",
        "/* first */ code\ncode /* second */\n",
        "code // a comment\n",
    ],
)
def test_a_line_with_code_is_left_as_it_is(minify, source):
    assert minify(source) == source
