"""Tell data that a program cannot parse from JSON, and from plain text that was never meant to be parsed."""

import re

from ..wire.json_values import is_json, loads

_START_LENGTH = 2000
_NAME = r"[A-Za-z_][\w.<>]*"
_STRING = r"""b?(?:'(?:[^'\\]|\\.)*(?:'|\\?$)|"(?:[^"\\]|\\.)*(?:"|\\?$))"""  # it may be cut off
_SCALAR = rf"(?:{_STRING}|-?\d[\d.eE+]*|True|False|None|true|false|null|NaN|nan)"
_CONTAINER = rf"""(?:[\[{{(]|<{_NAME}|{_NAME}\((?:\w+=|[\[{{'"\d]))"""

_STARTS_LIKE_DATA = re.compile(
    rf"""
      \{{ \s* (?: ["'] | \w+ \s* : | {_SCALAR} \s* [,:}}] | {_CONTAINER} | $ )  # a dict, a set or cut-off JSON
    | \[ \s* (?: {_CONTAINER} | {_STRING} \s* \] | {_SCALAR} \s* (?: , | $ ) | $ )  # a list
    | \[ (?: True | False | None | NaN | nan ) \] $
    | \( \s* (?: {_SCALAR} \s* , | [\[{{] ) .* \) $           # a tuple
    | \w+ = (?: {_CONTAINER} | {_SCALAR} \ \w+= | {_STRING} $ )  # str() of a pydantic model
    | (?: bytearray\( )? b['"] [\[{{]                        # str() of the bytes of a JSON reply
    | <{_NAME}\ object\ (?:\S+\ )?at\ 0x                      # an object with no repr of its own
    | <{_NAME}\ [\[{{] .* [\]}}]> $                          # a wrapper, such as Django's <QuerySet [...]>
    """,
    re.VERBOSE | re.DOTALL,
)
_STARTS_LIKE_DATA_OF_ANOTHER_LANGUAGE = re.compile(
    r"""
      \[object\ [A-Z]\w*\]                              # JavaScript: [object Promise]
    | Promise\ \{ | (?:Map|Set)\(\d+\)\ \{              # JavaScript: Promise { <pending> }
    | \{ \s* :?[\w.-]+ \s* =                            # Java, C# and Ruby: {id=T1}, { Id = T1 }, {:id=>"T1"}
    | \[? &?(?:\w+\.)*[A-Z][\w$]* \ ?\{ \s* \w+ \ ?[=:]  # a record or struct: Ticket { Id = T1 }, main.Ticket{ID:1}
    | \[? [A-Z][\w$]* \[ (?: \w+= | \w+[\[{(]\w+= )     # Java: Ticket[id=T1], Optional[Ticket[id=T1]]
    | (?: (?:\w+\.)*[A-Z][\w$]* | \[+L[\w.$]+; ) @[0-9a-f]{6,8} $  # Java: com.shop.Ticket@1b6d3586
    | System\.[\w.]+ (?: `\d | \[\] $ )                 # C#: System.Collections.Generic.List`1[Ticket]
    | \[? map\[ (?: \] $ | [^\s\]:]+: | string\] ) | &\{  # Go: map[id:T1], &{T1 open}
    | \[? \#<(?:struct\ |data\ |[A-Z])                  # Ruby: #<Ticket id: "T1">
    | (?:Array|\w+\ Object) \s* \( \s* \[\w+\]\ =>      # PHP's print_r
    """,
    re.VERBOSE,
)
_STARTS_LIKE_TEXT = re.compile(
    rf"""
      \[\[ (?! {_SCALAR} \s* [,\]] | {_NAME}\( ) \w [^\[\]{{}}]* \]\]    # a wiki link: [[Onboarding]]
    | \{{\{{ [^{{}}:=]+ \}}\}}                                           # a template's field: {{{{name}}}}
    | \[ (?: {_STRING} | [^\[\]{{}}'"] )* \] [:,.]? \ + ["']? [^\W\d]    # a label before words: [1, 2] Smith
    | [a-z_.]+ \( ["']                                                  # source code: print("hello")
    """,
    re.VERBOSE,
)
_REPR = re.compile(rf"""({_NAME})\((?:\w+=|[\[{{<]|['"\d-].*\)$)""", re.DOTALL)


def is_unparsable_data(text: str) -> bool:
    """Tell whether a tool's result looks like data but is not JSON, even if it is quoted as a JSON string."""
    while is_json(text):
        value = loads(text)
        if not isinstance(value, str):
            return False
        text = value

    start = text.strip()
    if len(start) > _START_LENGTH:
        start = start[:_START_LENGTH] + start[-1]  # the last character shows whether a bracket is closed
    if start.startswith(('"{', '"[')):  # a JSON string that holds data, and was itself cut off
        start = start[1:].replace('\\"', '"')
    if _STARTS_LIKE_DATA_OF_ANOTHER_LANGUAGE.match(start):
        return True
    if _STARTS_LIKE_TEXT.match(start):
        return False
    if _STARTS_LIKE_DATA.match(start):
        return True
    printed = _REPR.match(start)
    if printed is None:
        return False
    return not printed[1].endswith(("Error", "Exception"))  # a printed exception is an error message
