"""The checker: it compares what the API sent with what the client sent back, and explains what went wrong.

`check` works in five steps:

1. `analysis` reads each exchange once, applies the contract's rules, and keeps a record of the result.
2. `retries` marks the requests that were sent again.
3. `lost_responses` sets aside the responses that never reached the client.
4. `continuations` finds the requests that lost every id of the program that they continue.
5. `diagnosis` turns the records into findings, and decides the outcome.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from ..transcript import Exchange, Source, Transcript
from ..transcript.read import iter_exchanges, load_file
from .analysis import Analysis
from .continuations import link_continuations
from .diagnosis import build_findings
from .findings import Finding, Findings, Outcome
from .lost_responses import discard_lost_responses

__all__ = ["Finding", "Findings", "Outcome", "check"]

_PathOrExchanges = Iterable[Mapping[str, Any]] | str | os.PathLike[str]


def check(transcript: _PathOrExchanges, *, no_program: bool = False) -> Findings:
    """Check recorded traffic, and return what is wrong with it.

    `transcript` is the path of a file, or the exchanges themselves. Pass `no_program=True` if the traffic is not meant
    to have a program. Otherwise such traffic is not `ok`, because it did not test PTC.

    Raises ParseError if an exchange is malformed, or if there is no request at all.
    """
    analysis = Analysis()
    try:
        for source, exchange in _with_sources(transcript):
            analysis.add_exchange(source, exchange)
        analysis.mark_all_retries()
        discard_lost_responses(analysis)
        link_continuations(analysis)
        return build_findings(analysis, no_program=no_program)
    finally:
        analysis.unlink_records()


def _with_sources(transcript: _PathOrExchanges) -> Iterator[tuple[Source, Exchange]]:
    """Yield each exchange with its file and its number there.

    A file is parsed one exchange at a time, and the analysis keeps only the responses. So the parsed requests, which
    are most of a transcript, are never all in memory together.
    """
    if isinstance(transcript, str | os.PathLike):
        yield from iter_exchanges([(str(transcript), load_file(transcript))])
    elif isinstance(transcript, Transcript) and len(transcript.sources) == len(transcript):
        yield from zip(transcript.sources, transcript, strict=True)
    else:
        for number, exchange in enumerate(transcript, start=1):
            yield Source("", number), cast(Exchange, exchange)  # the analysis validates its shape
