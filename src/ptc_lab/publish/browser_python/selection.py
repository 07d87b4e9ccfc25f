"""Decides which files a page downloads. They come in two sets, so that checking a file does not wait for `openai`.

The first set reads and checks a file. The second adds what a lesson's cells need. A file in neither set is left out.
In the lists below, each word is a regular expression for the start of a path.
"""

import re

_LIBRARY_FOR_FILES = r"""
    ptc_lab/(__init__|assets|contents|today)\.py
    ptc_lab/(checker|contract|report|user_input|wire|course)/ ptc_lab/transcript/(?!markers)
"""
_LIBRARY_UNUSED = r"""
    ptc_lab/(cli|publish)/ ptc_lab/standin/worker\.py
    ptc_lab/conformance_suite/(report|runner)\.py ptc_lab/report/terminal\.py
"""

_STDLIB_FOR_LESSONS = r"""
    getpass gzip http/ mimetypes netrc platform sqlite3 statistics symtable tomllib xml/(__init__|etree/)
"""
"""Only whole packages can be listed here, because the rest of the standard library is in a ZIP file."""
_STDLIB_UNUSED = r"""
    _pydatetime _pyio _pyrepl antigravity argparse
    asyncio/(windows_|proactor|__main__|tools) json/(__main__|tool) bdb cProfile cmd compileall ctypes gettext
    concurrent/futures/(process|interpreter) concurrent/interpreters configparser dbm doctest filecmp
    fileinput ftplib getopt http/server imaplib email/(mime|_header_value|headerregistry)
    logging/(config|handlers) mailbox modulefinder multiprocessing optparse pdb pickletools
    plistlib poplib profile pstats pty py_compile pyclbr pydoc runpy sched shelve smtplib socketserver
    graphlib timeit bz2 lzma colorsys this\.py __phello__ __hello__ nturl2path
    tabnanny tarfile trace\.py tracemalloc tty unittest urllib/robotparser wave wsgiref xmlrpc xml/(dom|sax|parsers)
    zipapp encodings/(?!__init__|aliases|ascii|cp437|idna|latin_1|punycode|raw_|unicode_|utf_)
"""

_WHEEL_PARTS_FOR_LESSONS = r"pydantic/deprecated/ pygments/lexers/(javascript|shell|special)\.py"
"""The parts of the first set's wheels that only a lesson needs."""
_WHEEL_PARTS_UNUSED = r"""
    jinja2/(ext|sandbox|nativetypes)
    pydantic/(v1/|mypy|color|experimental/|networks)
    pygments/(formatter|styles/|cmdline|sphinxext)
    pygments/lexers/(?!(__init__|_mapping|data|javascript|python|shell|special)\.py)
    openai/resources/(?!__init__|chat/|responses/)
    openai/types/(admin|audio|beta|containers|conversations|evals|fine_tuning|live|realtime|safety|skills|uploads)/
    openai/types/(vector_stores|webhooks)/
    openai/lib/(beta/|live/|browser|computer|responses_tool_runner|responses_websocket/|_assistants|_realtime)
    anyio/(_backends/|pytest_plugin)
    idna/uts46data
    starlette/(testclient|templating|staticfiles|schemas|endpoints|config)
"""
_RUNTIME_FILES = re.compile(r".*(\.py|emscripten\.so)$|jsonschema_specifications/schemas/|httpx2-.*/METADATA$")


def _any_of(*word_lists: str) -> re.Pattern[str]:
    return re.compile("|".join(word for words in word_lists for word in words.split()))


_UNUSED = _any_of(_LIBRARY_UNUSED, _STDLIB_UNUSED, _WHEEL_PARTS_UNUSED)
_ONLY_FOR_LESSONS = _any_of(_STDLIB_FOR_LESSONS, _WHEEL_PARTS_FOR_LESSONS)
_OURS_FOR_FILES = _any_of(_LIBRARY_FOR_FILES)


def is_used(path: str) -> bool:
    """Tell whether a page may need a file of this library, of the standard library or of a wheel."""
    if _UNUSED.match(path):
        return False
    return path.startswith("ptc_lab/") or bool(_RUNTIME_FILES.match(path))


def is_only_for_lessons(path: str) -> bool:
    """Tell whether a used file belongs to the second set. The wheels of lesson_wheels.txt belong to it as a whole."""
    if path.startswith("ptc_lab/"):
        return not _OURS_FOR_FILES.match(path)
    return bool(_ONLY_FOR_LESSONS.match(path))
