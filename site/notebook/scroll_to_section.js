// Scrolls a notebook to the section that its address names, as in ?file=03_one_exchange.py#write-the-loop.
//
// The browser cannot do this, because marimo adds the cells' outputs after the page has loaded. marimo runs an inline
// script only inside an iframe, so teach/notebook.py puts this one there. The notebook is that iframe's parent.
"use strict";
{
  const READER_ACTIONS = ["wheel", "pointerdown", "keydown"];
  const CHECK_INTERVAL_MS = 100;

  const notebook = parent.document;

  // Opens every fold that hides the element, and scrolls to it.
  function reveal(target) {
    let fold = target.closest("details");
    while (fold) {
      fold.open = true;
      fold = fold.parentNode.closest("details");
    }
    target.scrollIntoView({ behavior: "instant" });
  }

  // Keeps a section in view until the reader does something. Scrolling once is not enough: the outputs and the editors
  // above the section keep growing while the notebook runs.
  function keepInView(id) {
    const timer = setInterval(() => {
      const target = notebook.getElementById(id);
      if (target) {
        reveal(target);
      }
    }, CHECK_INTERVAL_MS);

    function stop() {
      clearInterval(timer);
      notebook.documentElement.dataset.readerHasActed = "";
    }
    for (const action of READER_ACTIONS) {
      notebook.addEventListener(action, stop, { capture: true, once: true, passive: true });
    }
  }

  // This script starts again whenever its cell runs. That must not take the reader back to the section.
  const sectionId = parent.location.hash.slice(1);
  if (sectionId && !("readerHasActed" in notebook.documentElement.dataset)) {
    keepInView(sectionId);
  }
}
