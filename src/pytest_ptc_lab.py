"""The pytest plugin, which adds the fixture `ptc_conformance`.

Every pytest run loads this module, even one that does not use PTC Lab. To keep those runs fast, the module is outside
the package `ptc_lab`, and imports that only when a test uses the fixture.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ptc_lab.conformance_suite.report import Report


@pytest.fixture
def ptc_conformance() -> Callable[..., "Report"]:
    """Return a function that tests whether an agent handles Programmatic Tool Calling.

    It takes the arguments of `ptc_lab.conformance`. Unless every case passes, it fails the test and shows the report.
    """
    from ptc_lab.conformance_suite.runner import conformance

    def assert_conformance(*arguments: Any, **options: Any) -> "Report":
        report = conformance(*arguments, **options)
        if not report.ok:
            pytest.fail(f"{report.summary()}\n\n{report}", pytrace=False)
        return report

    return assert_conformance
