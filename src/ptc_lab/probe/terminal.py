"""The probe's words for a terminal."""

from collections import Counter
from collections.abc import Iterator

from ..report.terminal import printable
from .catalog import PROBES, UNPROBED
from .endpoint import MAX_OUTPUT_TOKENS
from .outcomes import REFUSED
from .session import MOST_REQUESTS, Row, Session


def plan(session: Session) -> Iterator[str]:
    endpoint = session.endpoint
    yield f"This sends at most {MOST_REQUESTS} requests to {endpoint.host} with OPENAI_API_KEY, and may cost money."
    yield f"Each asks {endpoint.model} for at most {MAX_OUTPUT_TOKENS:,} output tokens. None is retried."
    yield f"The tools are imaginary, and nothing runs here. The transcript goes to {session.out}."
    if endpoint.exposed:
        yield "The URL is http, so your key would travel unencrypted."


def _columns(name: str, expected: str, observed: str, verdict: str) -> str:
    return f"{name:<28}{expected:<18}{printable(observed)[:60]:<18} {verdict}"


def table(session: Session) -> Iterator[str]:
    """Runs the probes, a line at a time. A cause that repeats is given once."""
    yield _columns("Probe", "Expected", "Observed", "Verdict")
    last: Row | None = None
    for row in session.run():
        yield _columns(row.probe.name, row.probe.expected, row.observed or "-", row.verdict)
        telling = row.verdict != "as expected" or row.observed == REFUSED
        if telling and row.detail and not (last and last.detail == row.detail):
            yield f"    {row.detail[:300]}"
        last = row


def summary(session: Session) -> Iterator[str]:
    counts = Counter[str](row.verdict.lower() for row in session.rows)
    counts["not reached"] = len(PROBES) - len(session.rows)
    yield ""
    yield "; ".join(f"{verdict}: {count}" for verdict, count in counts.items() if count).capitalize() + "."
    if session.stand_in:
        yield "This endpoint is PTC Lab's stand-in, which is built on these assumptions. It says nothing about OpenAI."
    yield f"Not probed: {'; '.join(UNPROBED)}."
    yield f"Requests sent: {session.sent}. The transcript is {session.out}. Read it before you share it."
