"""Transcripts: PTC Lab's record of an agent's requests and responses, and the readers for other tools' files.

`format.py` defines a transcript and writes it. Reading starts in `read.py`, and has three steps:

1. A file's text becomes JSON values: `json_text.py`, `sse_text.py` and `yaml_text.py`.
2. Each value is recognized as an exchange, a request, a response or an archive of exchanges: `classify.py`.
3. Requests and responses that were saved separately are joined into exchanges: `pairing.py`.

Throughout, a `location` is the text with which an error message starts, such as "run.jsonl, line 3".
"""

from .format import Exchange, Source, Transcript, append_exchanges, make_exchange

__all__ = ["Exchange", "Source", "Transcript", "append_exchanges", "make_exchange"]
