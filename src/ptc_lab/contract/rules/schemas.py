"""The rule about the schemas of a request's tools."""

from collections.abc import Iterator

from ...wire.formats import CHAT, RESPONSES
from ...wire.strict import FORMATS, MAX_ENUM_VALUES, faults
from ...wire.tools import flatten
from ...wire.values import Json
from ..differences import Differences
from ..losses import Invalid, Loss
from ..replay import Replay
from ..rule import Rule


def _fault(parameters: Json) -> str | None:
    try:
        return next(faults(parameters, "parameters"), None)
    except ValueError as error:
        return str(error)
    except RecursionError:
        return "parameters: nested too deeply"


@Rule(
    id="strict-schema",
    passage="the-request#define-a-tool",
    mistake="A tool with strict true has parameters that strict mode does not support",
    reaction="400, whose wording is unknown. The top is one object, every property is required, and every object has "
    f"additionalProperties false. A schema has at most {MAX_ENUM_VALUES:,} enum values, and the only string formats "
    f"are {', '.join(FORMATS)}.",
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
            if tool.get("strict") is True and tool.get("parameters") and (fault := _fault(tool["parameters"])):
                item = {"type": f"tool {tool.get('name')}"}
                why = f"is refused at {fault.rstrip('.')}"
                yield Invalid(item=item, at=at, field="schema", why=why, facts={"param": f"tools[{at}].parameters"})
