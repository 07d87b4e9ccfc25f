"""Recognizes a credential that only an earlier part of the run has sent, such as a token that has since been renewed.

A state must not hold the credential, so it holds a fingerprint: the credential's length and a short hash. After a
resume, we search each tool's result and each response for text with that length and that hash.
"""

import re
from collections.abc import Collection, Iterator

from ..repair.encoding import digest
from ..transcript.secret_values import LONG_SECRET, encoded_forms_of, texts_in

_UNBROKEN_TEXT = re.compile(rf"\S{{{LONG_SECRET},}}")
# Where a word starts or ends. It may also start right after an escape, as in "Bearer%20abc".
_EDGE_OF_WORD = re.compile(r"(?<![A-Za-z0-9])|(?![A-Za-z0-9])|(?<=\\[nrt])|(?<=%\w\w)")


def fingerprints_of(secrets: Collection[str]) -> set[str]:
    """Return a fingerprint for each spelling of each secret. A short secret gets none, since it could be guessed."""
    long_secrets = [secret for secret in secrets if len(secret) >= LONG_SECRET]
    return {_fingerprint(spelling) for secret in long_secrets for spelling in encoded_forms_of(secret)}


class EarlierCredentials:
    """The credentials that have a fingerprint in a state, and are not among those that the resume was given."""

    def __init__(self, fingerprints: Collection[str], *, known: Collection[str]) -> None:
        self._fingerprints = set(fingerprints) - fingerprints_of(known) if fingerprints else set()
        lengths = {fingerprint.partition(":")[0] for fingerprint in self._fingerprints}
        self._lengths = [int(length) for length in lengths if length.isdecimal()]

    def found_in(self, value: object) -> set[str]:
        """Return those that a JSON value quotes. Any thread may call this."""
        if not self._lengths:
            return set()  # the usual case: the run is new, or its credentials have not changed
        candidates = (candidate for text in texts_in(value) for candidate in self._candidates_in(text))
        return {candidate for candidate in candidates if _fingerprint(candidate) in self._fingerprints}

    def _candidates_in(self, text: str) -> Iterator[str]:
        """Yield each stretch of a text that is as long as a credential, and starts or ends at the edge of a word."""
        for unbroken in _UNBROKEN_TEXT.findall(text):
            for edge in _EDGE_OF_WORD.finditer(unbroken):
                for length in self._lengths:
                    for start in (edge.start(), edge.start() - length):
                        if 0 <= start <= len(unbroken) - length:
                            yield unbroken[start : start + length]


def _fingerprint(secret: str) -> str:
    return f"{len(secret)}:{digest('credential', secret)[:16]}"
