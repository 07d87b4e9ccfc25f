"""Keeps a request's credentials out of the store, even where a tool has returned one.

A program's tool results must be sent again exactly as they were. So we store a placeholder, called a marker, in
place of the credential. To restore the result, we take the credential from a later request's headers. If it has changed
since, we look for the old one in the tool results that the agent sends back.
"""

from ..transcript.jwts import versions_in
from ..transcript.markers import long_words_in, originals_of, replace_in_texts, with_markers
from ..transcript.secrets import find_credentials
from ..wire.caching import cached_property
from ..wire.json_values import Json
from .encoding import encode
from .owner import Header


class RequestCredentials:
    """The credentials of one request."""

    def __init__(self, headers: list[Header], query: bytes, request: Json) -> None:
        self._headers = headers
        self._query = query
        self._request = request
        self._lost_markers: set[str] = set()
        """The markers that this request could not replace."""

    @cached_property
    def _secrets(self) -> set[str]:
        return find_credentials(self._headers, f"?{self._query.decode('latin-1')}", self._request)

    def take_out_of(self, fields: Json) -> Json:
        """Return a record's fields with a marker in place of each credential. Any markers are listed in `markers`."""
        stored, markers = with_markers(fields, self._secrets)
        return stored | {"markers": markers} if markers else fields

    def put_back_into(self, stored: Json) -> Json:
        """Undo `take_out_of`. A marker stays if this request does not have its credential."""
        markers = stored.pop("markers", [])
        if not markers:
            return stored
        originals = originals_of(markers, self._secrets)
        if len(originals) < len(markers):
            words = long_words_in(encode(self._request).decode())
            originals |= originals_of(markers, words | versions_in(self._request, of_secrets=self._secrets))
        self._secrets.update(originals.values())  # an old key must stay out of the next record too
        self._lost_markers.update(marker for marker in markers if marker not in originals)
        fields: Json = replace_in_texts(stored, originals)
        return fields

    def has_unreplaced_marker(self, request: Json) -> bool:
        """Tell whether a request still has a marker in place of a credential, so that it must not be sent."""
        if not self._lost_markers:
            return False
        text = encode(request).decode()
        return any(marker in text for marker in self._lost_markers)
