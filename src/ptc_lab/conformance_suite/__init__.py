"""Test someone's agent against the stand-in: `conformance()` and `ptc-lab test`.

Start at `runner.py`.
`cases.py` says which programs to try, and `agents.py` runs the agent. `recording_standin.py` serves it and keeps the
traffic. `judge.py` turns that traffic into a verdict, and `report.py` prints the verdicts, with the fixes from
`advice.py`. This file imports nothing, because a page of the site uses the judge without the terminal report.
"""
