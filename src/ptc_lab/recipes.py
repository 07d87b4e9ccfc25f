"""The catalog of recipes. A recipe is an example agent for one framework, with the line that adds the repair to it.

`frameworks/catalog.toml` lists the recipes, `ptc-lab recipe` prints them, and the framework table is measured on them.
"""

import re
import textwrap
import tomllib
from dataclasses import dataclass
from pathlib import Path

from . import assets

FRAMEWORKS_FOLDER = assets.ROOT / "frameworks"
"""The folder with the catalog, the recipes and the measured results."""
TEST_CALLS = ['place_order({"sku": "bolt", "units": 40})', 'get_stock({"sku": "bolt"})']
"""The calls with which every recipe is tested."""
_PROXY_COMMAND = (
    "ptc-lab proxy --upstream https://api.openai.com/v1 --programmatic place_order --programmatic get_stock "
    "--state ptc.db"
)
_READ_ONLY_NAMES = {"place_order": "get_demand", "Order": "Demand"}
"""The names that the code to copy has in place of a recipe's.

A recipe lets programs call `place_order`, to test that no order is placed twice. A real agent should not allow that.
"""
_COMMENT_WIDTH = 76


@dataclass(frozen=True)
class Recipe:
    """One entry of `frameworks/catalog.toml`. The fields are the entry's keys."""

    name: str
    """The framework's name, as the table shows it."""
    install: list[str]
    """The packages that the agent needs, each as `name==version`. The framework comes first."""
    recipe: str
    """The name of the agent's source file."""
    imports: list[str]
    """The import statements that `line` needs."""
    loop: str
    """Whose agent loop it uses: the framework's, or ours."""
    line: str
    """The code that adds the repair, exactly as it is in the source file."""
    condition: str = ""
    """What else a user of the line must do or know."""
    python: str | None = None
    """The Python version, if the framework needs a particular one."""
    approvals: bool = False
    """Whether the agent can stop for an approval and go on in a new process."""
    websocket: bool = False
    """Whether the agent can use WebSocket mode. The table then has a second row for that."""
    limit: str | None = None
    """A problem in the framework itself that the repair cannot prevent."""

    @property
    def command_name(self) -> str:
        """The name to type after `ptc-lab recipe`: in lower case, with hyphens for spaces and parentheses."""
        return re.sub(r"[ ()]+", "-", self.name.lower()).strip("-")

    @property
    def path(self) -> Path:
        """The path of the agent's source file."""
        return FRAMEWORKS_FOLDER / "recipes" / self.recipe

    @property
    def language(self) -> str:
        """Either "python" or "javascript"."""
        if self.path.suffix == ".py":
            return "python"
        return "javascript"

    @property
    def uses_proxy(self) -> bool:
        """Whether the agent gets the repair from `ptc-lab proxy`. If not, it uses the HTTP client `repairing()`."""
        return "PROXY_URL" in self.line

    @property
    def snippet(self) -> str:
        """The code for a reader to copy: the line with its imports, for tools that only read.

        Comments give the line's condition, and the command that starts the proxy if it needs one.
        """
        comments = textwrap.wrap(self.condition, _COMMENT_WIDTH)
        if self.uses_proxy:
            comments += ["PROXY_URL is printed by:", _PROXY_COMMAND]
        snippet = "\n".join(self.imports) + "\n\n" + self._as_comment(comments) + self.line
        for tested_name, read_only_name in _READ_ONLY_NAMES.items():
            snippet = re.sub(rf"\b{tested_name}\b", read_only_name, snippet)
        return snippet

    def source_with_instructions(self) -> str:
        """Return the agent's source, under a comment that says how to run it."""
        source = self.path.read_text(encoding="utf-8")
        return self._as_comment(self._instructions()) + "\n" + source

    def _instructions(self) -> list[str]:
        test = "ptc-lab test"
        for call in TEST_CALLS:
            test += f" --call '{call}'"
        repaired_test = test
        if self.uses_proxy:
            repaired_test += " --repair"
        interpreter = "python" if self.language == "python" else "node"

        lines = [
            f"Save this file as {self.recipe}. Install what it needs: {self._install_command()}",
            f"Test it without the repair: {test} -- {interpreter} {self.recipe} --as-is",
            f"Test it with the repair: {repaired_test} -- {interpreter} {self.recipe}",
            "Add --stream to stream the responses, or --again for a second user turn.",
            "Programs may call place_order here only to test that it runs once. Allow yours only tools that read.",
        ]
        if self.approvals:
            lines.append("With --approve or --deny, it saves its run and exits with code 75. Run it again to decide.")
        if self.websocket:
            lines.append("With --as-is --websocket, it uses a WebSocket. The repair works only over HTTP.")
        return lines

    def _install_command(self) -> str:
        if self.language == "javascript":
            return "npm install " + " ".join(self.install).replace("==", "@")
        command = "pip install"
        for package in self.install:
            command += f" '{package}'"
        if self.uses_proxy:
            return command
        return f"{command}, where ptc-lab is installed too"

    def _as_comment(self, lines: list[str]) -> str:
        prefix = "#" if self.language == "python" else "//"
        return "".join(f"{prefix} {line}\n" for line in lines)


def load_catalog() -> list[Recipe]:
    """Return every recipe, in the order of the catalog."""
    text = (FRAMEWORKS_FOLDER / "catalog.toml").read_text(encoding="utf-8")
    entries = tomllib.loads(text)["framework"]
    return [Recipe(**entry) for entry in entries]
