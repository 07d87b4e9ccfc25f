"""Losses to findings and an outcome. Not named `check`, which is the function's name."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, cast

from ..transcript import Exchange, Source, Transcript
from ..transcript.read import entries, load
from .analysis import Walk
from .diagnosis import account
from .findings import Finding, Findings, Outcome

__all__ = ["Finding", "Findings", "Outcome", "check"]


def check(transcript: Iterable[Mapping[str, Any]] | str | os.PathLike[str], *, no_program: bool = False) -> Findings:
    """Diagnose exchanges, or a file of them. Raises ParseError if they are malformed or hold no request.

    `no_program` is for traffic that is not meant to have a program.
    """
    if isinstance(transcript, str | os.PathLike):
        return _check(entries([(str(transcript), load(transcript))]), no_program=no_program)
    if isinstance(transcript, Transcript) and len(transcript.sources) == len(transcript):
        return _check(zip(transcript.sources, transcript, strict=True), no_program=no_program)
    exchanges = cast(Iterable[Exchange], transcript)  # the walk checks the shape of each
    numbered = ((Source("", number), exchange) for number, exchange in enumerate(exchanges, 1))
    return _check(numbered, no_program=no_program)


def _check(exchanges: Iterable[tuple[Source, Exchange]], *, no_program: bool = False) -> Findings:
    """Only the responses are held, so a large file needs little memory."""
    walk = Walk()
    try:
        for source, exchange in exchanges:
            walk.visit(source, exchange)
        return account(walk, no_program=no_program)
    finally:
        walk.unlink()
