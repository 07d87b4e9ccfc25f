"""One driver against the stand-in, and what its transcript shows."""

import re
import tempfile
from pathlib import Path
from typing import Any

from environments import execute, failure

import ptc_lab
from ptc_lab.teach.experiments import grade_of
from ptc_lab.wire.kinds import text_of

Json = dict[str, Any]
SCENARIO = "order"
OUTCOMES = {"finished": "finishes", "restarted": "starts over", "refused": "refused", "no-program": "direct calls"}
_ID = re.compile(r"(?: for)? ?\b(?:call|cm|cmo|fc|msg|resp|rs)_[A-Za-z0-9]{20,}")


def drive(interpreter: Path, command: list[str], *, stream: bool, sample: Json | None = None) -> Json:
    """Raises Failure unless the way the driver ended agrees with its transcript.

    `sample` is given the first response's `output`, and the `input` that followed it.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "transcript.jsonl")
        with ptc_lab.standin.serve(SCENARIO, record=path, seed=0) as url:
            done = execute(interpreter, *command, *["--stream"] * stream, url=url)
        try:
            transcript = ptc_lab.read(path)
            run = classify(transcript, orders=done.stdout.count("place_order ran"))
        except (ptc_lab.ParseError, ValueError) as error:
            raise failure(done, error) from None
    if done.returncode not in ((0, 1) if run["outcome"] == "refused" else (0,)):  # a 400 may end it in an exception
        raise failure(done, f"it exited with {done.returncode}")
    if any(bool(each["request"].get("stream")) != stream for each in transcript):
        raise failure(done, f"it did not send stream={stream} with every request")
    if _answer(transcript) not in done.stdout:
        raise failure(done, "it did not print the model's answer")
    if sample is not None:
        given = transcript[1]["request"]["input"]  # less the prompt, which is the framework's own text
        replayed = [item for item in given if item.get("role") not in ("system", "developer", "user")]
        sample.update(output=transcript[0]["response"]["output"], input=replayed)
    return run


def classify(transcript: list[Json], *, orders: int) -> Json:
    """Raises ValueError for a conversation that ends in none of the four outcomes."""
    findings = ptc_lab.check(transcript)
    refusal = transcript[-1]["response"].get("error")
    cause = next(iter(findings.errors), None)
    outcome = OUTCOMES.get(findings.outcome)
    if outcome is None or (cause and cause.rule.id == "request-failed") or not (cause or _answer(transcript)):
        raise ValueError(f"the conversation ends in no outcome: {'; '.join(each.message for each in findings)}")
    cause = cause or next((each for each in findings if each.rule.id.startswith("hosted-tool")), None)
    ours = bool(refusal and refusal["code"] == "ptc_lab")
    return {
        "first_loss": _ID.sub("", findings.errors[0].message) if findings.errors else None,
        "rule": cause.rule.id if cause else None,
        "outcome": outcome,
        "ours": ours,
        "grade": grade_of(findings),
        "orders": orders,
        "requests": findings.requests,
    }


def _answer(transcript: list[Json]) -> str:
    output = transcript[-1]["response"].get("output", ())
    return "".join(text_of(item["content"]) for item in output if item["type"] == "message")
