"""From the way a source is cited, such as "vercel/ai PR 15193", to its address."""

import re

GUIDE = "https://developers.openai.com/api/docs/guides/tools-programmatic-tool-calling"
_OPENAPI = "https://github.com/openai/openai-openapi/tree/f85dbe22"
_GITHUB = re.compile(r"([\w.-]+/[\w.-]+) (at |PR |)(\w+)")
_FOLDERS = {"at ": "tree", "PR ": "pull", "": "issues"}


def address(source: str) -> str | None:
    if cited := _GITHUB.fullmatch(source):
        return f"https://github.com/{cited[1]}/{_FOLDERS[cited[2]]}/{cited[3]}"
    if source.startswith("OpenAI's"):
        return _OPENAPI if "OpenAPI" in source else GUIDE
    return None


def cited(sources: str) -> list[tuple[str, str | None]]:
    """Each source of a list with semicolons, and its address if it has one."""
    return [(each, address(each)) for each in sources.split("; ")]
