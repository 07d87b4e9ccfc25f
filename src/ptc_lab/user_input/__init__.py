"""Handle what a reader brings to a lesson: a response, or a transcript.

The same code serves the notebooks and the site. On the site it runs in the reader's browser, on Pyodide, so nothing
here may import marimo, openai or the stand-in.

- `files` compares a response and checks a transcript.
- `page_api` is the entry point that a page's JavaScript calls.
"""
