"""Each page's Python examples run in order, and print the text block that follows them."""

import re

import pytest
from support.paths import ROOT

import ptc_lab

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(text(page))], ids=lambda page: page.name)
def test_the_examples_print_what_the_page_says(page, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    scope = {"__name__": "example"}
    for source, printed in EXAMPLE.findall(text(page)):
        exec(source, scope)
        assert capsys.readouterr().out == printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            assert anchor in [title.lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", text(target))]


def test_the_docs_mention_every_public_function():
    manual = "".join(text(page) for page in PAGES if page.name != "api.md")  # that page lists every name anyway
    assert [name for name in ptc_lab.__all__ if name.islower() and name not in manual] == []
