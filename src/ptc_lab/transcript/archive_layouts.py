"""Where each recording tool keeps the parts of an HTTP exchange.

An archive is a file of recorded HTTP traffic: a HAR file from a browser, or a cassette from a test library such as
vcrpy. To support another tool, add its layout to `LAYOUTS`.
"""

import re
from dataclasses import dataclass
from typing import Any

from ..wire.json_values import Json


@dataclass(frozen=True)
class ArchiveLayout:
    """The dotted paths at which one tool keeps each part. Of several paths, the first that has a value is used."""

    entries: str
    """The path of the list of entries. The other paths start at an entry."""
    method: list[str]
    url: list[str]
    request_headers: list[str]
    request_body: list[str]
    status: list[str]
    response_body: list[str]

    @property
    def top_level_key(self) -> str:
        """The key by which an archive of this layout is recognized."""
        return self.entries.partition(".")[0]


LAYOUTS = {
    "HAR": ArchiveLayout(
        entries="log.entries",
        method=["request.method"],
        url=["request.url"],
        request_headers=["request.headers"],
        request_body=["request.postData.text"],
        status=["response.status"],
        response_body=["response.content.text"],
    ),
    "vcrpy or go-vcr": ArchiveLayout(
        entries="interactions",
        method=["request.method"],
        url=["request.uri", "request.url"],
        request_headers=["request.headers"],
        request_body=["request.parsed_body", "request.body"],
        status=["response.status.code", "response.status_code", "response.code"],
        response_body=["response.parsed_body", "response.body", "response.content"],
    ),
    "Ruby VCR": ArchiveLayout(
        entries="http_interactions",
        method=["request.method"],
        url=["request.uri"],
        request_headers=["request.headers"],
        request_body=["request.body.base64_string", "request.body"],
        status=["response.status.code"],
        response_body=["response.body.base64_string", "response.body"],
    ),
    "httpmock": ArchiveLayout(
        entries="mocks",  # the file has no such key; `merge_httpmock_documents` adds it
        method=["when.method"],
        url=["when.path"],
        request_headers=["when.header", "when.headers"],
        request_body=["when.body_base64", "when.json_body", "when.body"],
        status=["then.status"],
        response_body=["then.body_base64", "then.json_body", "then.body"],
    ),
    "Azure test-proxy": ArchiveLayout(
        entries="Entries",
        method=["RequestMethod"],
        url=["RequestUri"],
        request_headers=["RequestHeaders"],
        request_body=["RequestBody"],
        status=["StatusCode"],
        response_body=["ResponseBody"],
    ),
    "agentic-api": ArchiveLayout(
        entries="turns",
        method=["request.method"],
        url=["request.path"],
        request_headers=["request.headers"],
        request_body=["request.body"],
        status=["response.status_code"],
        response_body=["response.body", "response.sse"],
    ),
}

_LAYOUT_BY_KEY = {layout.top_level_key: layout for layout in LAYOUTS.values()}
_HTTPMOCK_KEY = "when"
_ANY_ARCHIVE_KEY = "|".join([*_LAYOUT_BY_KEY, _HTTPMOCK_KEY])
_LINE_WITH_ARCHIVE_KEY = re.compile(rf"""(?:^|\r)(?:[ \t]*|["'])({_ANY_ARCHIVE_KEY})["']?[ \t]*:""", re.MULTILINE)


def looks_like_yaml_archive(text: str) -> bool:
    """Tell whether a line of the text starts with the key of an archive, such as `interactions:`."""
    return _LINE_WITH_ARCHIVE_KEY.search(text) is not None


def merge_httpmock_documents(documents: list[Any]) -> list[Any]:
    """Merge httpmock's YAML documents, which hold one entry each, into one archive. Return any others unchanged."""
    for document in documents:
        if value_at(document, _HTTPMOCK_KEY):
            return [{LAYOUTS["httpmock"].entries: documents}]
    return documents


def find_layout(document: Json) -> ArchiveLayout | None:
    """Return the layout of an archive, or None if the document is not an archive."""
    for key, layout in _LAYOUT_BY_KEY.items():
        if key in document and isinstance(value_at(document, layout.entries), list):
            return layout
    return None


def value_at(document: Any, path: str) -> Any:
    """Return the value at a dotted path such as "request.url", or None if there is none."""
    value = document
    for key in path.split("."):
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value
