"""Where the tests find files."""

from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
ROOT = TESTS.parent
"""The root of the repository."""
DATA = TESTS / "data"
"""Files that earlier releases wrote, which every later release must open."""
PLAIN_AGENT = TESTS / "support" / "plain_agent.py"
"""An agent that runs as a script."""
