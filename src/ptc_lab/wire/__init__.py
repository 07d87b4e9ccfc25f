"""Convert between Python objects and what the API sends and takes. Nothing in this package does any I/O.

Start with `responses.py`, the parser, and `items.py`, the types that it returns. The other modules are:

- Items as plain dicts: `kinds.py` tells what an item is. `sdk_objects.py` and `sdk_dumps.py` undo what the `openai`
  package adds to a response.
- Tools: `tools/` and `decorator.py` define them, and `schema.py` and `strict.py` make their schemas. `arguments.py`
  reads a call's arguments, `results.py` writes its result, and `controls.py` limits which tools may be called.
- Streams: `sse.py` splits bytes into events, and `stream.py` and `streamed_items.py` join events into a response.
- Chat Completions: `chat.py` and `chat_stream.py`. `formats.py` puts both formats behind one interface.
- Shared by all: `errors.py`, `failures.py` and `json_values.py`.
"""
