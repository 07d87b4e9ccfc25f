"""Run the probes in order, give each a verdict, and save the exchanges."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ..report.sequence_diagram import is_stand_in
from ..transcript import Exchange, append_exchanges
from ..wire.errors import IncompleteError, PTCError
from ..wire.json_values import Json
from .catalog import BASIC_CONTROLS, PROBES, Probe
from .endpoint import ProbedEndpoint
from .errors import InconclusiveError, NotApplicableError
from .outcomes import REFUSED, RESTARTS, RESUMES, describe_error, is_refusal, quote_first_result, read_output
from .paused_run import PausedRun
from .setups import ProbeSetup

_SETUPS = {probe.setup for probe in PROBES}

MAX_REQUESTS = len(PROBES) + len(_SETUPS) + 1
"""One request for each probe, one to open each setup, and a second attempt to open the one for Chat Completions."""

EXIT_AS_EXPECTED = 0
EXIT_DIFFERS = 1
EXIT_INCONCLUSIVE = 3

_ACCOUNT_PROBLEM_STATUSES = (401, 402, 403, 429)
"""A bad key, no credit, no permission or a rate limit. Every later request would fail in the same way."""

ProbeVerdict = Literal["as expected", "DIFFERS", "could not tell", "does not apply"]


@dataclass(frozen=True)
class ProbeResult:
    """What came of one probe."""

    probe: Probe
    verdict: ProbeVerdict
    observed: str = ""
    """What the endpoint did, in a few words. It is empty if nothing could be observed."""
    detail: str = ""
    """The endpoint's error message, the program's result, or the reason why nothing could be observed."""


class ProbeSession:
    """One run of all the probes against one endpoint."""

    def __init__(self, endpoint: ProbedEndpoint, transcript_path: Path) -> None:
        if os.path.lexists(transcript_path):
            raise PTCError(f"{transcript_path} already exists, and will not be overwritten. Name a new file with --out")
        self.endpoint = endpoint
        self.transcript_path = transcript_path
        self.results: list[ProbeResult] = []
        self.requests_sent = 0
        self.endpoint_is_stand_in = False

        self._paused_runs: dict[ProbeSetup, PausedRun] = {}
        self._stopped_setups: dict[ProbeSetup, str] = {}
        """The setups for which nothing more is sent, because a request failed. Each value says which one."""
        self._unsupported_setups: dict[ProbeSetup, str] = {}
        """The setups that this model does not support at all. Each value is the reason."""

    def run(self) -> Iterator[ProbeResult]:
        """Run each probe, and yield its result.

        Each exchange is saved as it arrives, so an interruption loses at most the one that is under way.
        """
        self.transcript_path.touch(0o600, exist_ok=False)
        for probe in PROBES:
            result = self._run_probe(probe)
            if self._is_failed_control(result):
                # An endpoint that fails on a correct request says nothing about our assumptions.
                result = replace(result, verdict="could not tell")
                self._stop_after_control(probe)
            observed = self.endpoint.redact(result.observed)
            detail = self.endpoint.redact(result.detail)
            result = replace(result, observed=observed, detail=detail)
            self.results.append(result)
            yield result

    @property
    def exit_code(self) -> int:
        """The exit code of `ptc-lab probe`. The stand-in never gets 0, because it is built on the same assumptions."""
        verdicts = {result.verdict for result in self.results}
        if "DIFFERS" in verdicts:
            return EXIT_DIFFERS
        ran_all_probes = len(self.results) == len(PROBES)
        if self.endpoint_is_stand_in or "could not tell" in verdicts or not ran_all_probes:
            return EXIT_INCONCLUSIVE
        return EXIT_AS_EXPECTED

    def _run_probe(self, probe: Probe) -> ProbeResult:
        """Return a probe's result, even if it cannot be sent or its response cannot be read."""
        if probe.setup in self._unsupported_setups:
            return ProbeResult(probe, "does not apply", detail=self._unsupported_setups[probe.setup])
        if probe.setup in self._stopped_setups:
            return ProbeResult(probe, "could not tell", detail=f"not sent, because {self._stopped_setups[probe.setup]}")
        try:
            return self._send_probe(probe)
        except NotApplicableError as error:
            return ProbeResult(probe, "does not apply", detail=str(error))
        except (InconclusiveError, IncompleteError) as error:
            return ProbeResult(probe, "could not tell", detail=str(error))
        except (LookupError, TypeError, AttributeError) as error:
            detail = f"a response lacks a field, or has one of the wrong type ({error})"
            return ProbeResult(probe, "could not tell", detail=detail)

    def _send_probe(self, probe: Probe) -> ProbeResult:
        """Send a probe's request, and compare the endpoint's reaction with the expected one."""
        paused_run = self._paused_run(probe.setup)
        exchange = self._send(probe.name, probe.setup, probe.build_request(paused_run))
        if is_refusal(exchange):
            return _compare_with_expected(probe, observed=REFUSED, detail=describe_error(exchange))

        output = read_output(exchange, probe.setup.format)
        observed = probe.describe(paused_run, output)
        program_result = quote_first_result(output)
        if observed not in (RESUMES, RESTARTS) and not program_result:
            # The description may rest on an item being absent. That shows nothing if the response was cut short.
            probe.setup.format.require_complete(exchange["response"] or {})
        if probe.is_control and not paused_run.final_output:
            paused_run.final_output = output
        return _compare_with_expected(probe, observed=observed, detail=program_result)

    def _paused_run(self, setup: ProbeSetup) -> PausedRun:
        """Return the run that the probes of a setup continue. The first call sends the opening request."""
        if setup not in self._paused_runs:
            # This entry stays if the opening raises, so that the next probe does not pay for another attempt.
            self._stopped_setups[setup] = "the opening request did not succeed"
            self._paused_runs[setup] = self._open(setup)
            del self._stopped_setups[setup]
        return self._paused_runs[setup]

    def _open(self, setup: ProbeSetup) -> PausedRun:
        """Send a setup's opening request, and return the run that it started."""
        exchange = self._send(f"opening-{setup.name}", setup, setup.request)
        if not setup.format.tools_may_need_reasoning_off or not is_refusal(exchange):
            return _read_opening(setup, exchange)

        # On Chat Completions, gpt-5.6 accepts tools only with reasoning off. We do not try that first, because other
        # models refuse the value, and one probe needs reasoning.
        without_reasoning = replace(setup, request={**setup.request, "reasoning_effort": "none"})
        second_exchange = self._send(f"opening-{setup.name}-without-reasoning", setup, without_reasoning.request)
        if is_refusal(second_exchange) and "reasoning_effort" in describe_error(exchange):
            reason = "this model accepts no tools on Chat Completions, with reasoning or without"
            self._unsupported_setups[setup] = reason
            raise NotApplicableError(reason)
        return _read_opening(without_reasoning, second_exchange)

    def _send(self, name: str, setup: ProbeSetup, request: Json) -> Exchange:
        """Send a request, and save the exchange under `name`."""
        self.requests_sent += 1
        exchange = self.endpoint.send(setup.format, request)
        append_exchanges(self.transcript_path, self.endpoint.redact_exchange(exchange) | {"probe": name})
        if is_stand_in(exchange):
            self.endpoint_is_stand_in = True
        if exchange.get("status") in _ACCOUNT_PROBLEM_STATUSES or exchange["response"] is None:
            self._stop_all_setups(f"the request for {name} failed")
        return exchange

    def _is_failed_control(self, result: ProbeResult) -> bool:
        if not result.probe.is_control or result.probe.setup in self._unsupported_setups:
            return False
        return result.verdict != "as expected"

    def _stop_after_control(self, control: Probe) -> None:
        """Send none of the probes that depend on a control that failed."""
        reason = f"the correct request ({control.name}) did not succeed"
        if control in BASIC_CONTROLS:
            self._stop_all_setups(reason)
        else:
            self._stopped_setups.setdefault(control.setup, reason)

    def _stop_all_setups(self, reason: str) -> None:
        for setup in _SETUPS:
            self._stopped_setups.setdefault(setup, reason)


def _read_opening(setup: ProbeSetup, exchange: Exchange) -> PausedRun:
    """Return the run that an opening exchange started. Raise if no probe could continue it."""
    paused_run = PausedRun(setup, exchange, read_output(exchange, setup.format))
    setup.format.require_complete(exchange["response"] or {})
    if setup.format.supports_programs:
        paused_run.waiting_program()  # raises if there is none
    return paused_run


def _compare_with_expected(probe: Probe, *, observed: str, detail: str) -> ProbeResult:
    if observed == probe.expected:
        return ProbeResult(probe, "as expected", observed=observed, detail=detail)
    return ProbeResult(probe, "DIFFERS", observed=observed, detail=detail)
