"""Long ids, shortened for a figure. Real ids share a long prefix, so it is their ends that are kept."""

import re
from collections.abc import Callable

_ID = re.compile(r"\b([a-z]+_|standin\.|gAAAAA)([\w.=-]{20,})")


def abbreviator(everything: str) -> Callable[[str], str]:
    """A function that shortens ids in a text, each by no more than keeps it apart from all others in `everything`."""
    ids = {found.groups() for found in _ID.finditer(everything) if _is_opaque(found[2])}
    keep = 4
    while len({(prefix, rest[-keep:]) for prefix, rest in ids}) < len(ids):
        keep *= 2

    def short(found: re.Match[str]) -> str:
        return f"{found[1]}…{found[2][-keep:]}" if found.groups() in ids and len(found[2]) > keep else found[0]

    return lambda text: _ID.sub(short, text)


def _is_opaque(text: str) -> bool:
    """A name that someone chose has words in it, such as get_customer_orders_2024."""
    return bool(re.search(r"[^\W_]{16}", text) and re.search(r"\d|[A-Z].*[A-Z].*[A-Z]", text))
