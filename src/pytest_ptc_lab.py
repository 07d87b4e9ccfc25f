"""The pytest plugin. Every pytest run loads it, so it is outside the package and imports that only on use."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ptc_lab.conformance_suite import Report


@pytest.fixture
def ptc_conformance() -> Callable[..., "Report"]:
    """`ptc_lab.conformance`, which here also fails the test, with the report, unless every case passes."""
    from ptc_lab.conformance_suite import conformance

    def require(*arguments: Any, **options: Any) -> "Report":
        report = conformance(*arguments, **options)
        if not report.ok:
            pytest.fail(f"{report.summary()}\n\n{report}", pytrace=False)
        return report

    return require
