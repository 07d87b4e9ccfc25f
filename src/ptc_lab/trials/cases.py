"""The programs that an agent is tried with, made from the calls that its user named."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from ..standin import Scenario
from ..wire.errors import PTCError
from ..wire.values import dumps, loads

FINISHED = "The test program finished."
ON_PURPOSE = "The test program fails on purpose."
_CALL = re.compile(r"\s*([\w-]+)\s*\((.*)\)\s*", re.DOTALL | re.ASCII)
_EXAMPLE = 'get_ticket({"id": "T1"})'


class UsageError(PTCError, ValueError):
    """The test cannot run as it was asked for."""


class Call(NamedTuple):
    name: str
    arguments: str

    def __str__(self) -> str:
        return f"{self.name}({self.arguments})"

    @property
    def code(self) -> str:
        tool = f"tools.{self.name}" if self.name.isidentifier() else f"tools[{json.dumps(self.name)}]"
        return f"{tool}({self.arguments})"


@dataclass(frozen=True)
class Case:
    name: str
    about: str
    calls: Sequence[Call]
    at_once: bool = False
    late: bool = False
    fails: bool = False

    @property
    def scenario(self) -> Scenario:
        codes = [call.code for call in self.calls]
        awaited = [f"Promise.all([{', '.join(codes)}])"] if self.at_once else codes
        ending = f'throw new Error("{ON_PURPOSE}");' if self.fails else f'text("{FINISHED}");'
        program = "".join(f"await {each};\n" for each in awaited) + ending
        return Scenario(name=self.name, task=self.about, tools=(), program=program, late=self.late)

    def ends_with(self, result: str) -> bool:
        return (ON_PURPOSE if self.fails else FINISHED) in result


def read_call(text: object) -> Call:
    if not isinstance(text, str) or not (found := _CALL.fullmatch(text)):
        raise UsageError(f"the call {text!r:.80} is not NAME(JSON), such as {_EXAMPLE}")
    name, written = found[1], found[2].strip() or "{}"
    try:
        arguments = loads(written)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"the arguments of {name} are not JSON, as they are in {_EXAMPLE}: {error}") from None
    if not isinstance(arguments, dict | str):
        raise UsageError(f"the arguments of {name} must be a JSON object, or a string for a custom tool")
    call = Call(name, dumps(arguments))
    if _is_altered_by_javascript(arguments):
        raise UsageError(f"JavaScript would alter the arguments of {name}: a number beyond 2**53, or a key __proto__")
    return call


def _is_altered_by_javascript(value: object) -> bool:
    if isinstance(value, dict):
        return "__proto__" in value or _is_altered_by_javascript(list(value.values()))
    if isinstance(value, list):
        return any(map(_is_altered_by_javascript, value))
    return isinstance(value, int | float | Decimal) and not -(2**53) <= value <= 2**53


def plan(calls: Iterable[str], names: Iterable[str] = ()) -> list[Case]:
    """The cases with these names, or all of them."""
    if isinstance(calls, str) or not (read := [read_call(each) for each in calls]):
        raise UsageError(f"calls: expected a list of at least one call, such as ['{_EXAMPLE}']")
    first, several = read[:1], read if read[1:] else read + read
    cases = {
        each.name: each
        for each in (
            Case("one", "one pause", first),
            Case("several", "several pauses", several),
            Case("batch", "calls in a batch", several, at_once=True),
            Case("late", "a late message", first, late=True),
            Case("failing", "a failing program", first, fails=True),
        )
    }
    wanted = [names] if isinstance(names, str) else list(names)
    if unknown := [name for name in wanted if name not in cases]:
        raise UsageError(f"no case is named {unknown[0]!r}; there are: {', '.join(cases)}")
    return [case for name, case in cases.items() if name in wanted or not wanted]


def tally(cases: Iterable[Case]) -> Counter[Call]:
    """How often each call is asked for, if the agent has one user turn."""
    return Counter(call for case in cases for call in case.calls)


def tool_names(cases: Iterable[Case]) -> list[str]:
    return list(dict.fromkeys(call.name for call in tally(cases)))
