"""The reader's own things: a response, a transcript, a parser. The same code serves a notebook and a page."""
