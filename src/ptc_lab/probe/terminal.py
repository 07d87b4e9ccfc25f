"""The lines that `ptc-lab probe` prints before, while and after it runs."""

from collections import Counter
from collections.abc import Iterable, Iterator

from ..report.terminal import printable
from .catalog import PROBES, UNPROBED
from .endpoint import MAX_OUTPUT_TOKENS
from .outcomes import REFUSED
from .session import MAX_REQUESTS, ProbeResult, ProbeSession

_MAX_OBSERVED_LENGTH = 60
_MAX_DETAIL_LENGTH = 300


def cost_warning(session: ProbeSession) -> Iterator[str]:
    """Yield what the user must know before agreeing to send the requests."""
    endpoint = session.endpoint
    yield f"This sends at most {MAX_REQUESTS} requests to {endpoint.host}, with your OPENAI_API_KEY. It may cost money."
    yield f"Each request asks {endpoint.model} for at most {MAX_OUTPUT_TOKENS:,} output tokens, and is never retried."
    yield "The tools in the requests are imaginary, so nothing runs on your machine."
    yield f"The requests and responses will be saved in {session.transcript_path}."
    if endpoint.exposes_key:
        yield "Warning: the URL starts with http and not https, so your key would be sent unencrypted."


def results_table(results: Iterable[ProbeResult]) -> Iterator[str]:
    """Yield the table's heading, and then a row for each result as it arrives. A repeated detail is shown once."""
    yield _format_row(name="Probe", expected="Expected", observed="Observed", verdict="Verdict")
    previous_detail = ""
    for result in results:
        probe = result.probe
        observed = result.observed or "-"
        yield _format_row(name=probe.name, expected=probe.expected, observed=observed, verdict=result.verdict)
        if _has_useful_detail(result) and result.detail != previous_detail:
            yield f"    {result.detail[:_MAX_DETAIL_LENGTH]}"
        previous_detail = result.detail


def summary(session: ProbeSession) -> Iterator[str]:
    """Yield the lines that follow the table, also after an interruption."""
    yield ""
    yield _count_verdicts(session.results)
    if session.endpoint_is_stand_in:
        yield "This endpoint is PTC Lab's stand-in, which is built on these assumptions. It says nothing about OpenAI."
    yield f"These assumptions have no probe: {'; '.join(UNPROBED)}."
    yield f"Requests sent: {session.requests_sent}."
    yield f"The requests and responses are in {session.transcript_path}. Read that file before you share it."


def _format_row(*, name: str, expected: str, observed: str, verdict: str) -> str:
    observed = printable(observed)[:_MAX_OBSERVED_LENGTH]
    return f"{name:<28}{expected:<18}{observed:<18} {verdict}"


def _has_useful_detail(result: ProbeResult) -> bool:
    if not result.detail:
        return False
    # Even an expected refusal is shown, so that the user can see whether it is really about the probe's mistake.
    return result.verdict != "as expected" or result.observed == REFUSED


def _count_verdicts(results: list[ProbeResult]) -> str:
    """Return a line such as "As expected: 31; does not apply: 1."."""
    counts = Counter(result.verdict.lower() for result in results)
    if len(results) < len(PROBES):
        counts["not reached"] = len(PROBES) - len(results)
    line = "; ".join(f"{verdict}: {count}" for verdict, count in counts.items())
    return f"{line.capitalize()}."
