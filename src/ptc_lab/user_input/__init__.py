"""Handle what a reader brings to a lesson: a response, a transcript, or the code of a parser.

The same code serves the notebooks and the site. On the site it runs in the reader's browser, on Pyodide, so nothing
here may import marimo, openai or the stand-in.

- `files` compares a response and checks a transcript.
- `parser_checks` checks the parser of lesson 5's exercise.
- `exceptions` turns an exception from the reader's code into a message.
- `page_api` is the entry point that a page's JavaScript calls.
"""
