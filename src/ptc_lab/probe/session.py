"""One run of the probes: what is sent, what is concluded, and what is saved."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from ..report.sequence_diagram import is_stand_in
from ..transcript import Exchange, append
from ..wire.errors import IncompleteError, PTCError
from ..wire.json_values import Json
from .catalog import FOUNDATION, PROBES, Probe
from .endpoint import Endpoint
from .outcomes import REFUSED, RESTARTS, RESUMES, is_refusal, output_in, result_in, trouble
from .paused_run import InapplicableError, Pause, UnclearError
from .scenarios import Scene

MOST_REQUESTS = len(PROBES) + len({each.scene for each in PROBES}) + 1  # the Chat opening may go twice
_HOPELESS = (401, 402, 403, 429)

Verdict = Literal["as expected", "DIFFERS", "could not tell", "does not apply"]


class Row(NamedTuple):
    probe: Probe
    verdict: Verdict
    observed: str = ""
    detail: str = ""


class Session:
    def __init__(self, endpoint: Endpoint, out: Path) -> None:
        if os.path.lexists(out):
            raise PTCError(f"{out} exists, and a transcript is never overwritten. Name a new file with --out")
        self.endpoint, self.out = endpoint, out
        self.rows: list[Row] = []
        self.sent = 0
        self.stand_in = False
        self._pauses: dict[Scene, Pause] = {}
        self._closed: dict[Scene, str] = {}
        """The scenes of which no more is sent, and why."""
        self._inapplicable: dict[Scene, str] = {}
        """The scenes that this model does not take at all, and why."""

    def run(self) -> Iterator[Row]:
        """Each exchange is saved as it arrives, so stopping at any point loses at most the one under way."""
        self.out.touch(0o600, exist_ok=False)
        for probe in PROBES:
            row = self._judge(probe)
            if probe.control and row.verdict != "as expected" and probe.scene not in self._inapplicable:
                row = row._replace(verdict="could not tell")
                self._close(probe.scene, f"{probe.name} did not succeed", everything=probe in FOUNDATION)
            row = row._replace(observed=self.endpoint.hide(row.observed), detail=self.endpoint.hide(row.detail))
            self.rows.append(row)
            yield row

    def _close(self, scene: Scene, why: str, *, everything: bool) -> None:
        for each in [probe.scene for probe in PROBES] if everything else [scene]:
            self._closed.setdefault(each, f"not sent, since {why}")

    def _judge(self, probe: Probe) -> Row:
        if why := self._inapplicable.get(probe.scene):
            return Row(probe, "does not apply", detail=why)
        if why := self._closed.get(probe.scene):
            return Row(probe, "could not tell", detail=why)
        try:
            observed, detail = self._observe(probe)
        except InapplicableError as error:
            return Row(probe, "does not apply", detail=str(error))
        except (UnclearError, IncompleteError) as error:
            return Row(probe, "could not tell", detail=str(error))
        except (LookupError, TypeError, AttributeError) as error:
            return Row(probe, "could not tell", detail=f"a response lacks a field or has a wrong type ({error})")
        return Row(probe, "as expected" if observed == probe.expected else "DIFFERS", observed, detail)

    def _observe(self, probe: Probe) -> tuple[str, str]:
        pause, wire = self._pause(probe.scene), probe.scene.wire
        line = self._send(probe.name, probe.scene, probe.make(pause))
        if is_refusal(line):
            return REFUSED, trouble(line)
        output = output_in(line, wire)
        observed = probe.read(pause, output)
        if observed not in (RESUMES, RESTARTS) and not result_in(output):
            wire.require_whole(line["response"] or {})  # what is absent may only have been cut off
        if probe.control and not pause.ending:
            pause.ending = output
        return observed, result_in(output)

    def _pause(self, scene: Scene) -> Pause:
        if scene not in self._pauses:
            self._closed[scene] = "not sent, since the opening request did not succeed"
            opened, line = self._open(scene)
            pause = Pause(opened, line, output_in(line, scene.wire))
            scene.wire.require_whole(line["response"] or {})
            if scene.wire.supports_programs:
                _ = pause.program
            self._pauses[scene] = pause
            del self._closed[scene]
        return self._pauses[scene]

    def _open(self, scene: Scene) -> tuple[Scene, Exchange]:
        """Send a scene's first request. Return the scene in the form that was sent last, and that exchange."""
        line = self._send(f"opening-{scene.name}", scene, scene.request)
        if not scene.wire.tools_may_need_reasoning_off or not is_refusal(line):
            return scene, line

        # gpt-5.6 takes tools on Chat Completions only with reasoning off. That is not the first try, because other
        # models refuse the value, and one probe needs reasoning.
        without_reasoning = replace(scene, request={**scene.request, "reasoning_effort": "none"})
        second = self._send(f"opening-{scene.name}-without-reasoning", scene, without_reasoning.request)
        if is_refusal(second) and "reasoning_effort" in trouble(line):
            why = "this model takes no tools on Chat Completions, with reasoning or without"
            self._inapplicable[scene] = why
            raise InapplicableError(why)
        return without_reasoning, second

    def _send(self, name: str, scene: Scene, request: Json) -> Exchange:
        self.sent += 1
        line = self.endpoint.send(scene.wire, request)
        append(self.out, self.endpoint.shareable(line) | {"probe": name})
        self.stand_in = self.stand_in or is_stand_in(line)
        if line.get("status") in _HOPELESS or line["response"] is None:
            self._close(scene, f"the request for {name} failed", everything=True)
        return line

    @property
    def exit_code(self) -> int:
        verdicts = {row.verdict for row in self.rows}
        if "DIFFERS" in verdicts:
            return 1
        return 3 if self.stand_in or "could not tell" in verdicts or len(self.rows) < len(PROBES) else 0
