"""Ask the stand-in what its runtime has, and why a run ended as it did."""

import json
from collections.abc import Mapping
from dataclasses import replace

from ...report.markup import Figure, draw, pair
from ...report.sequence_diagram import diagnosis
from ...standin.runtime import SHARED
from ..experiments import Trial


def globals_table(names: Mapping[str, str]) -> Figure:
    kinds = json.loads(SHARED.run(f"text([{', '.join(f'typeof {name}' for name in names)}])", {}, []).result)
    present = ["✕ missing" if kind == "undefined" else "✓ there" for kind in kinds]
    rows = [(f"`{name}`", use, there) for (name, use), there in zip(names.items(), present, strict=True)]
    return draw("tables.table", ("Global", "For", "In a program"), rows)


def explained(run: Trial) -> Figure:
    """A run, beside the one finding that decided how it ended."""
    if cause := run.cause:
        brief = replace(cause, consequences=[], more=0, repairs=[])
        return pair(run.diagram(), diagnosis([brief], links=False))
    note = "The program ran once, and the model read only its result."
    return pair(run.diagram(), draw("parts.note", note if run.findings.ok else "Nothing asked for a program."))
