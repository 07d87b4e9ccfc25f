"""A `cached_property` that takes no lock.

In Python 3.11, `functools.cached_property` has one lock for all objects of a class. If a process forks while another
thread holds it, the child hangs. Python 3.12 has removed the lock.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


class cached_property(Generic[_Value]):
    """Turns a method into an attribute that is computed when it is first read."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]  # it was read from the class, as `help` does
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value
