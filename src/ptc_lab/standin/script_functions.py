"""Calls the Python functions in a user's script: those that make a step's arguments, and the final message.

If such a function raises, the request gets a 400 that says why. A 500 would be worse, because clients retry those.
"""

from collections.abc import Callable
from typing import Any

from ..wire.json_values import dumps
from .errors import Refusal, stand_in_refusal
from .script_progress import parse_result
from .script_steps import StepArguments, encode_arguments


def make_arguments(arguments: StepArguments, results: list[str], *, is_custom: bool = False) -> str:
    """Return the arguments of the next step as text, given the `results` of the steps before it."""
    try:
        if callable(arguments):
            arguments = arguments(_parse_results(results))
        return encode_arguments(arguments, is_custom=is_custom)
    except Exception as error:
        raise _script_failure(f"steps[{len(results)}].arguments", error, results) from None


def make_answer(answer: Callable[[list[Any]], str], results: list[str]) -> str:
    """Return the text of the final message, given the `results` of all steps."""
    try:
        return str(answer(_parse_results(results)))
    except Exception as error:
        raise _script_failure("answer", error, results) from None


def _parse_results(results: list[str]) -> list[Any]:
    return [parse_result(result) for result in results]


def _script_failure(path: str, error: Exception, results: list[str]) -> Refusal:
    cause = f"{type(error).__name__}: {error}"
    return stand_in_refusal(f"the script's {path} failed with {cause}. The results so far: {dumps(results)[:500]}")
