"""Check that a finished page works from a plain folder, with no network and no marimo."""

from html.parser import HTMLParser

from .errors import BuildError

_LOADING_ATTRIBUTES = ("src", "srcset", "data", "poster", "style", "href")
"""The attributes that can make a browser load something."""


def validate_page(html: str, source_name: str) -> None:
    """Raise `BuildError` if the page needs marimo, repeats an id, or loads anything from another site.

    `source_name` is the file that the error tells the user to fix.
    """
    _PageValidator(source_name).feed(html)


class _PageValidator(HTMLParser):
    """Checks each element of a page as the parser reaches it."""

    def __init__(self, source_name: str) -> None:
        super().__init__()
        self._source_name = source_name
        self._seen_ids: set[str] = set()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        """Check one element. `HTMLParser` calls this for every start tag."""
        if tag.startswith("marimo-"):
            raise BuildError(
                f"{self._source_name}: <{tag}> needs marimo's JavaScript, which a page does not have. "
                "Wrap the cell's output in NotebookOnly(...)"
            )
        attributes = {name: value or "" for name, value in attrs}
        if "id" in attributes:
            self._check_id_is_unique(attributes["id"])
        self._check_nothing_is_external(tag, attributes)

    def _check_id_is_unique(self, element_id: str) -> None:
        if element_id in self._seen_ids:
            raise BuildError(f"{self._source_name}: two elements have the id {element_id!r}. Rename one of them")
        self._seen_ids.add(element_id)

    def _check_nothing_is_external(self, tag: str, attributes: dict[str, str]) -> None:
        for name in _LOADING_ATTRIBUTES:
            if tag == "a" and name == "href":
                continue  # a link loads nothing until the reader follows it
            value = attributes.get(name, "")
            if "//" in value and not value.startswith("data:"):
                raise BuildError(
                    f"{self._source_name}: <{tag}> loads {value} from outside the site. "
                    "A page must work offline, so remove it or use a data: URL"
                )
