"""The cases that an agent is tested with, made from the calls that its user named."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from ..standin import Scenario
from ..wire.errors import PTCError
from ..wire.json_values import dumps, loads
from .program import FINISHED, ON_PURPOSE, CallExpression, write_program

LONG_PAUSES = 30
_CALL = re.compile(r"\s*(?P<name>[\w-]+)\s*\((?P<arguments>.*)\)\s*", re.DOTALL | re.ASCII)
_EXAMPLE = 'get_ticket({"id": "T1"})'


class UsageError(PTCError, ValueError):
    """The test cannot run as it was asked for."""


class NamedCall(NamedTuple):
    """A call that the user named."""

    name: str
    arguments: str
    """As JSON text."""
    field: str | None = None
    """A field that the program reads from the result. The case fails if that gives no value."""

    def __str__(self) -> str:
        return f"{self.name}({self.arguments})"

    @property
    def is_for_custom_tool(self) -> bool:
        """Whether the argument is a string, which is what a custom tool takes. A function takes an object."""
        return self.arguments.startswith('"')

    @property
    def code(self) -> str:
        """The call in JavaScript."""
        if self.name.isidentifier():
            return f"tools.{self.name}({self.arguments})"
        return f"tools[{json.dumps(self.name)}]({self.arguments})"


@dataclass(frozen=True)
class Case:
    """One program, which the model writes for each task that the agent sends."""

    name: str
    description: str
    """A few words for the report's table."""
    calls: Sequence[NamedCall]
    batch_size: int = 0
    """How many of the first calls the program makes at once, in one pause."""
    late: bool = False
    """Whether the final message comes one response after the end of the program."""
    fails: bool = False
    """Whether the program throws an error after its calls."""
    drops_socket: bool = False
    """Whether the stand-in closes the agent's WebSocket at the second pause.

    The replay must then hold more than the latest response, so it shows whether the agent keeps all its history.
    """
    only_on_request: bool = False

    @property
    def scenario(self) -> Scenario:
        """The script for the stand-in's model in this case."""
        expressions = [CallExpression(call.code, call.field) for call in self.calls]
        program = write_program(expressions, batch_size=self.batch_size, fails=self.fails)
        return Scenario(name=self.name, task=self.description, tools=(), program=program, late=self.late)

    def ends_with(self, result: str) -> bool:
        """Tell whether a program's result is the one that this case expects."""
        if self.fails:
            return result.startswith(f"Error: {ON_PURPOSE}")
        return result.startswith(FINISHED)


def read_call(text: object) -> NamedCall:
    """Parse `NAME(JSON)`, or raise UsageError."""
    match = None
    if isinstance(text, str):
        match = _CALL.fullmatch(text)
    if match is None:
        raise UsageError(f"the call {text!r:.80} is not NAME(JSON). Write it like this: {_EXAMPLE}")
    name = match["name"]
    try:
        arguments = loads(match["arguments"].strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise UsageError(f"the arguments of {name} are not JSON ({error}). Write them like this: {_EXAMPLE}") from None
    if not isinstance(arguments, dict | str):
        raise UsageError(f"the arguments of {name} must be a JSON object, or a string for a custom tool")
    if _is_altered_by_javascript(arguments):
        raise UsageError(
            f"JavaScript would alter the arguments of {name}. Avoid numbers beyond 2**53, and the key __proto__"
        )
    return NamedCall(name, dumps(arguments))


def _is_altered_by_javascript(value: object) -> bool:
    if isinstance(value, dict):
        return "__proto__" in value or _is_altered_by_javascript(list(value.values()))
    if isinstance(value, list):
        return any(map(_is_altered_by_javascript, value))
    return isinstance(value, int | float | Decimal) and not -(2**53) <= value <= 2**53


def plan_cases(
    calls: Iterable[str], names: Iterable[str] = (), *, fields: Mapping[str, str] | None = None
) -> list[Case]:
    """Return the cases with these names, or else the five usual ones.

    `fields` maps a tool's name to a field of its result. Each program reads that field after every call to the tool,
    and first parses the result if it arrived as a string.
    """
    cases = _all_cases(_read_calls(calls, fields or {}))
    wanted = [names] if isinstance(names, str) else list(names)
    if not wanted:
        return [case for case in cases if not case.only_on_request]
    known = [case.name for case in cases]
    for name in wanted:
        if name not in known:
            raise UsageError(f"no case is named {name!r}; there are: {', '.join(known)}")
    return [case for case in cases if case.name in wanted]


def plan_socket_cases(
    calls: Iterable[str], names: Iterable[str] = (), *, fields: Mapping[str, str] | None = None
) -> list[Case]:
    """Return the cases to add if the agent turns out to use a WebSocket. There are none if the user named cases."""
    if names:
        return []
    return plan_cases(calls, ["reconnect"], fields=fields)


def _read_calls(texts: Iterable[str], fields: Mapping[str, str]) -> list[NamedCall]:
    calls = []
    if not isinstance(texts, str):
        for text in texts:
            call = read_call(text)
            calls.append(call._replace(field=fields.get(call.name)))
    if not calls:
        raise UsageError(f"calls: expected a list of at least one call, such as ['{_EXAMPLE}']")
    called = {call.name for call in calls}
    for name in fields:
        if name not in called:
            raise UsageError(f"fields: no call is made to {name}")
    return calls


def _all_cases(calls: list[NamedCall]) -> list[Case]:
    first = calls[:1]
    several = calls if len(calls) > 1 else calls * 2
    return [
        Case("one", "one pause", first),
        Case("several", "several pauses", several),
        Case("batch", "calls in a batch", several, batch_size=len(several)),
        Case("late", "a late message", first, late=True),
        Case("failing", "a failing program", first, fails=True),
        Case("long", f"{LONG_PAUSES} pauses", first * LONG_PAUSES, only_on_request=True),
        Case(
            "reconnect",
            "a dropped socket",
            several + first,
            batch_size=len(several),
            drops_socket=True,
            only_on_request=True,
        ),
    ]


def count_calls(cases: Iterable[Case]) -> Counter[NamedCall]:
    """Count how often each call is asked for, if the agent has one user turn."""
    counts: Counter[NamedCall] = Counter()
    for case in cases:
        counts.update(case.calls)
    return counts


def tool_names(cases: Iterable[Case]) -> list[str]:
    """Return the name of each tool that the cases call, once."""
    return list(dict.fromkeys(call.name for call in count_calls(cases)))
