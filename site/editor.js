// Turns a textarea into a small code editor, with colours, line numbers and keys for indenting.
//
// The textarea's own text is transparent. The reader sees a coloured copy that lies under it, with a <div> for each line.
"use strict";

// Sets up the editor in `root`. It calls `onEdit` after each change that the reader makes, and `onRun` at Ctrl+Enter.
function codeEditor(root, { onEdit, onRun }) {
  const INDENT = "    ";
  const textarea = root.querySelector("textarea");
  const colouredCopy = root.querySelector("div");
  // Tab indents only once the reader is at work here, so that it does not trap someone who is passing through.
  let tabIndents = false;

  // Draws the coloured copy again.
  function drawLines() {
    const lines = highlightLines(textarea.value).map((tokens) => element("div", "", ...tokens));
    colouredCopy.replaceChildren(...lines);
  }

  // Types text in place of the selection. No other way of changing the text keeps the browser's own undo history.
  function type(text) {
    document.execCommand("insertText", false, text);
  }

  // Returns the position at which the caret's line starts.
  function startOfLine() {
    return textarea.value.slice(0, textarea.selectionStart).lastIndexOf("\n") + 1;
  }

  // Indents the selected lines by one level, or with `outdent` takes one level away.
  function changeIndent({ outdent }) {
    const { selectionStart, selectionEnd, value } = textarea;
    const hasSelection = selectionStart !== selectionEnd;
    if (!hasSelection && !outdent) {
      type(INDENT);
      return;
    }
    const start = startOfLine();
    const end = `${value}\n`.indexOf("\n", Math.max(selectionStart, selectionEnd - 1));
    const oldLines = value.slice(start, end);
    const newLines = outdent ? oldLines.replace(/^ {1,4}/gm, "") : oldLines.replace(/^/gm, INDENT);
    if (newLines === oldLines) {
      return;
    }
    textarea.setSelectionRange(start, end);
    type(newLines);
    if (hasSelection) {
      textarea.setSelectionRange(start, start + newLines.length);
    } else {
      const caret = Math.max(start, selectionStart + newLines.length - oldLines.length);
      textarea.setSelectionRange(caret, caret);
    }
  }

  textarea.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      onRun();
    } else if (event.key === "Tab" && tabIndents) {
      event.preventDefault();
      changeIndent({ outdent: event.shiftKey });
    } else if (event.key !== "Shift") {
      tabIndents = event.key !== "Escape" && event.key !== "Tab";
    }
  });

  // A new line keeps the indent of the last, since a phone's keyboard has no Tab. Such a keyboard sends no Enter key.
  textarea.addEventListener("beforeinput", (event) => {
    if (event.inputType !== "insertLineBreak") {
      return;
    }
    event.preventDefault();
    const lineSoFar = textarea.value.slice(startOfLine(), textarea.selectionStart);
    const opensBlock = /[:{[(]\s*$/.test(lineSoFar);
    type(`\n${lineSoFar.match(/^ */)[0]}${opensBlock ? INDENT : ""}`);
  });
  textarea.addEventListener("input", () => {
    drawLines();
    onEdit();
  });
  textarea.addEventListener("pointerdown", () => (tabIndents = true));
  textarea.addEventListener("blur", () => (tabIndents = false));
  textarea.readOnly = false;

  return {
    code: () => textarea.value,
    setCode(code) {
      textarea.value = code;
      drawLines();
    },
    // Highlights a line, counted from 1. With no number, it only removes the highlight.
    markLine(number) {
      for (const [index, line] of [...colouredCopy.children].entries()) {
        line.classList.toggle("at-fault", index + 1 === number);
      }
    },
  };
}
