"""Rules about the definitions of a request's tools."""

from collections.abc import Iterator

from ...wire.formats import CHAT, RESPONSES
from ...wire.json_values import Json
from ...wire.strict import MAX_ENUM_VALUES, STRING_FORMATS, first_strict_problem
from ...wire.tools import flatten_namespaces, is_async_for_programs
from ..differences import Differences
from ..losses import InvalidValue, Loss
from ..replay import Replay
from ..rule import Rule
from .common import REJECTED, THE_STAND_IN


@Rule(
    id="strict-schema",
    mistake="A tool has strict set to true, but strict mode does not support its parameters schema",
    reaction=f"{REJECTED} Its error message is not known. In strict mode, the root of the schema must be one object, "
    "every property must be required, and every object must set additionalProperties to false. A schema can have at "
    f"most {MAX_ENUM_VALUES:,} enum values. The only string formats are {', '.join(STRING_FORMATS)}. "
    "Users report that the "
    "API also rejects uniqueItems, patterns with lookahead or lookbehind, and other keys beside a $ref.",
    grade="documented",
    source="OpenAI's guides to function calling and structured outputs",
    fixes=(
        "Use only what strict mode supports in the schema, and check the other constraints in the tool's code. Or set "
        "strict to false.",
    ),
    lesson_section="the-request#refused-definitions",
    formats=(RESPONSES, CHAT),
)
def strict_schema(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report the first problem in each strict tool's schema."""
    if replay.parent and replay.parent.tools == replay.tools:
        return  # the previous request had the same tools, so they are checked already

    for index, tool in _tools_with_index(replay):
        if tool.get("strict") is not True or not tool.get("parameters"):
            continue
        problem = first_strict_problem(tool["parameters"], "parameters")
        if problem:
            yield InvalidValue(
                item={"type": f"tool {tool.get('name')}"},
                index=index,
                field="schema",
                problem=f"is not valid at {problem.rstrip('.')}",
                message_values={"param": f"tools[{index}].parameters"},
            )


@Rule(
    id="async-tool-in-program",
    mistake="A tool has async set to true, and also allows programs to call it",
    reaction=f"OpenAI's guide forbids this. The API's error message is not known. {THE_STAND_IN} rejects the request "
    "with HTTP 400.",
    grade="documented",
    source="OpenAI's guide",
    fixes=('Remove async from the tool, or remove "programmatic" from its allowed_callers.',),
    lesson_section="the-request#refused-definitions",
)
def async_tool_in_program(replay: Replay, _: Differences) -> Iterator[Loss]:
    """Report each async tool that programs may call."""
    for index, tool in _tools_with_index(replay):
        if is_async_for_programs(tool):
            yield InvalidValue(
                item={"type": f"tool {tool.get('name')}"},
                index=index,
                field="async",
                problem="field is true, although programs may call the tool",
                message_values={"param": f"tools[{index}].async"},
            )


def _tools_with_index(replay: Replay) -> Iterator[tuple[int, Json]]:
    """Yield each tool's index in the request's `tools`, and the tool. A namespace's members share its index."""
    for index, entry in enumerate(replay.tools):
        for _namespace, tool in flatten_namespaces([entry]):
            yield index, tool
