"""Turn the citation of a source, such as "vercel/ai PR 15193", into a link."""

import re
from typing import NamedTuple

_GUIDES_URL = "https://developers.openai.com/api/docs/guides"
GUIDE_URL = f"{_GUIDES_URL}/tools-programmatic-tool-calling"
_OPENAI_URLS = {
    "OpenAPI": "https://github.com/openai/openai-openapi/tree/f85dbe22",
    "tool search": f"{_GUIDES_URL}/tools-tool-search",
    "WebSocket": f"{_GUIDES_URL}/websocket-mode",
    "multi-agent": f"{_GUIDES_URL}/responses-multi-agent",
    "model guides": f"{_GUIDES_URL}/latest-model",
    "function calling": f"{_GUIDES_URL}/function-calling",
}
"""OpenAI's other documents, by words in their citation. Any other citation of OpenAI's means its guide to PTC."""

# "owner/repo at COMMIT", "owner/repo PR NUMBER" or "owner/repo ISSUE_NUMBER".
_GITHUB_CITATION = re.compile(r"(?P<repository>[\w.-]+/[\w.-]+) (?:(?P<kind>at|PR) )?(?P<reference>\w+)")
_GITHUB_PATHS = {"at": "tree", "PR": "pull", None: "issues"}


class Citation(NamedTuple):
    """One source of a claim. `url` is None if it cannot be linked, as with "Several projects"."""

    name: str
    url: str | None


def parse_citations(sources: str) -> list[Citation]:
    """Return the citations in a text that separates them with semicolons."""
    return [Citation(name, _url_of(name)) for name in sources.split("; ")]


def _url_of(name: str) -> str | None:
    match = _GITHUB_CITATION.fullmatch(name)
    if match:
        path = _GITHUB_PATHS[match["kind"]]
        return f"https://github.com/{match['repository']}/{path}/{match['reference']}"
    if not name.startswith("OpenAI's"):
        return None
    for topic, url in _OPENAI_URLS.items():
        if topic in name:
            return url
    return GUIDE_URL
