"""Rules about the definitions of a request's tools."""

from collections.abc import Iterator

from ...wire.formats import CHAT, RESPONSES
from ...wire.strict import FORMATS, MAX_ENUM_VALUES, first_fault
from ...wire.tools import flatten, is_async_for_programs
from ..differences import Differences
from ..losses import Invalid, Loss
from ..replay import Replay
from ..rule import Rule


@Rule(
    id="strict-schema",
    passage="the-request#define-a-tool",
    mistake="A tool with strict true has parameters that strict mode does not support",
    reaction="400, whose wording is unknown. The top is one object, every property is required, and every object has "
    f"additionalProperties false. A schema has at most {MAX_ENUM_VALUES:,} enum values, and the only string formats "
    f"are {', '.join(FORMATS)}. Users report that uniqueItems, lookaround patterns and keys beside a $ref are "
    "refused too.",
    grade="documented",
    source="OpenAI's guides to function calling and structured outputs",
    repairs=("Keep the schema to what strict mode supports and check the rest in your code, or set strict to false.",),
    formats=(RESPONSES, CHAT),
)
def strict_schema(replay: Replay, _: Differences) -> Iterator[Loss]:
    if replay.parent and replay.parent.tools == replay.tools:
        return
    for at, entry in enumerate(replay.tools):
        for _namespace, tool in flatten([entry]):
            if tool.get("strict") is not True or not tool.get("parameters"):
                continue
            if fault := first_fault(tool["parameters"], "parameters"):
                item = {"type": f"tool {tool.get('name')}"}
                why = f"is refused at {fault.rstrip('.')}"
                yield Invalid(item=item, at=at, field="schema", why=why, facts={"param": f"tools[{at}].parameters"})


@Rule(
    id="async-tool-in-program",
    passage="the-request#define-a-tool",
    mistake="A tool has async true, and programmatic in its allowed_callers",
    reaction="The guide forbids it. The stand-in answers 400; the real wording is unknown.",
    grade="documented",
    source="OpenAI's guide",
    repairs=("Remove async from the tool, or take programmatic out of its allowed_callers.",),
)
def async_tool(replay: Replay, _: Differences) -> Iterator[Loss]:
    for at, entry in enumerate(replay.tools):
        for _namespace, tool in flatten([entry]):
            if is_async_for_programs(tool):
                item = {"type": f"tool {tool.get('name')}"}
                why = "is true, though programs may call it"
                yield Invalid(item=item, at=at, field="async", why=why, facts={"param": f"tools[{at}].async"})
