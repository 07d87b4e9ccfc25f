"""The agents behind the framework table, and the line that repairs each."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from . import assets

FOLDER = assets.ROOT / "frameworks"
CALLS = ['place_order({"sku": "bolt", "units": 40})', 'get_stock({"sku": "bolt"})']
"""The calls with which every recipe is tested."""
_PROXY = "ptc-lab proxy --upstream https://api.openai.com/v1 --programmatic place_order --programmatic get_stock"


@dataclass(frozen=True)
class Recipe:
    name: str
    install: list[str]
    recipe: str
    loop: str
    line: str
    python: str | None = None
    approvals: bool = False
    limit: str | None = None
    """What the client itself does that no repair can undo."""

    @property
    def key(self) -> str:
        """The name, as typed in a command."""
        return re.sub(r"[ ()]+", "-", self.name.lower()).strip("-")

    @property
    def path(self) -> Path:
        return FOLDER / "recipes" / self.recipe

    @property
    def language(self) -> str:
        return "python" if self.path.suffix == ".py" else "javascript"

    @property
    def proxied(self) -> bool:
        return "PROXY_URL" in self.line

    @property
    def to_copy(self) -> str:
        return self._comment(f"PROXY_URL is printed by:\n{_PROXY}") + self.line if self.proxied else self.line

    def text(self) -> str:
        """The recipe, under a comment that says how to run it."""
        if self.language == "python":
            needs, runner = " ".join(f"'{each}'" for each in self.install), "python"
            install = f"pip install {needs}" + ("" if self.proxied else ", where ptc-lab is installed too")
        else:
            install, runner = f"npm install {' '.join(self.install).replace('==', '@')}", "node"
        test = "ptc-lab test " + " ".join(f"--call '{call}'" for call in CALLS)
        usage = [
            f"Save as {self.recipe}. It needs: {install}",
            f"As it is: {test} -- {runner} {self.recipe} --as-is",
            f"Repaired: {test}{' --repair' if self.proxied else ''} -- {runner} {self.recipe}",
            "It also takes --stream, and --again for a second user turn.",
        ]
        if self.approvals:
            usage.append(
                "With --approve or --deny it saves its run and exits with 75; the next run gives the decision."
            )
        return self._comment("\n".join(usage)) + "\n" + self.path.read_text(encoding="utf-8")

    def _comment(self, text: str) -> str:
        mark = "#" if self.language == "python" else "//"
        return "".join(f"{mark} {line}\n" for line in text.splitlines())


def catalog() -> list[Recipe]:
    rows = tomllib.loads((FOLDER / "catalog.toml").read_text(encoding="utf-8"))["framework"]
    return [Recipe(**row) for row in rows]
