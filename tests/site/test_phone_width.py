"""Every page at the width of a phone, with its folds open and its figures in each of their states."""

import pytest

from ptc_lab import contents

FIND_PROBLEMS = r"""() => {
  const problems = new Set();

  function* visibleTexts(root) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const parent = walker.currentNode.parentElement;
      // An editor's coloured copy has to wrap exactly as its textarea does.
      if (parent.checkVisibility({ visibilityProperty: true }) && !parent.closest(".unseen, .editor, button")) {
        yield walker.currentNode;
      }
    }
  }

  function boxesOf(node, start, end) {
    const range = new Range();
    range.setStart(node, start);
    range.setEnd(node, end);
    return [...range.getClientRects()].filter((box) => box.width > 0);
  }

  function overlap(a, b) {
    return a.right > b.left + 1 && a.left < b.right - 1 && a.bottom > b.top + 1 && a.top < b.bottom - 1;
  }

  function inspect(root) {
    for (const fold of root.querySelectorAll("details")) {
      fold.open = true;
    }
    for (const node of visibleTexts(root)) {
      for (const word of node.data.matchAll(/\w+/g)) {
        const boxes = boxesOf(node, word.index, word.index + word[0].length);
        if (boxes.some((box) => box.top > boxes[0].top + 4)) {
          problems.add(`${word[0]} breaks in the middle`);
        }
      }
    }
    for (const button of root.querySelectorAll(".code > button")) {
      for (const node of visibleTexts(button.parentNode)) {
        if (boxesOf(node, 0, node.length).some((box) => overlap(box, button.getBoundingClientRect()))) {
          problems.add(`Copy covers ${node.data}`);
        }
      }
    }
    if (document.documentElement.scrollWidth > innerWidth) {
      problems.add("the page is wider than the screen");
    }
  }

  inspect(document.querySelector("main"));
  for (const figure of document.querySelectorAll(".explorable")) {
    for (const state of Object.keys(JSON.parse(figure.dataset.states))) {
      history.replaceState(null, "", `#${figure.id}=${state}`);
      dispatchEvent(new HashChangeEvent("hashchange"));
      inspect(figure);
    }
  }
  return [...problems];
}"""


@pytest.mark.parametrize("name", [lesson.page for lesson in contents.lessons()] + ["reference.html"])
def test_no_name_breaks_in_the_middle_and_copy_covers_no_text(visit, name):
    assert visit(name, 375).evaluate(FIND_PROBLEMS) == []
