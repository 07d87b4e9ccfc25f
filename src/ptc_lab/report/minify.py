"""Make the site's scripts and stylesheets smaller, so that comments and indentation cost a reader nothing.

This does not parse JavaScript or CSS. It removes only blank lines, indentation, and comments that have their lines to
themselves. So when you write a script or a stylesheet:

- Put a comment on its own line. A comment that shares a line with code is sent to the reader.
- Do not rely on indentation, blank lines or comment lines inside a string that spans lines. They are removed there too.
"""

import re

_BLOCK_COMMENT = re.compile(
    r"""
    ^[ \t]* /\*       # it opens at the start of a line,
    (?: (?!\*/) . )*  # runs to the first closing mark,
    \*/ [ \t]*$       # and nothing follows it on that line
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_LINE_COMMENT = re.compile(r"^[ \t]*//.*$", re.MULTILINE)
_BLANK_LINES_AND_INDENTATION = re.compile(r"^[ \t\n]+", re.MULTILINE)


def minify_css(source: str) -> str:
    """Return a stylesheet without its whole-line comments, its indentation, and most of its line breaks."""
    source = _BLOCK_COMMENT.sub("", source)
    source = _BLANK_LINES_AND_INDENTATION.sub("", source)
    source = re.sub(r"(?m)^([a-z-]+): (?=.*;$)", r"\1:", source)  # the space after a property's name
    return source.replace(" {\n", "{").replace(";\n}\n", "}").replace(";\n", ";").replace("}\n", "}")


def minify_js(source: str) -> str:
    """Return a script without its whole-line comments, blank lines and indentation.

    Each line of code keeps its line break, because a line break can end a JavaScript statement.
    """
    source = _BLOCK_COMMENT.sub("", source)
    source = _LINE_COMMENT.sub("", source)
    return _BLANK_LINES_AND_INDENTATION.sub("", source)
