// The exercise in which the reader edits a parser, and Python checks it. It builds on user_input.js and editor.js.
//
// The code is saved under "ptc-lab.parser", and the code that Undo brings back under "ptc-lab.parser-undo".
"use strict";

if (userInput.setup.task === "exercise") {
  const INDENT = "    ";

  const { root, setup, textFile } = userInput;
  const textarea = root.querySelector("textarea");
  const checkButton = root.querySelector("[data-run]");
  const resetButton = root.querySelector("[data-reset]");
  const undoButton = root.querySelector("[data-undo]");
  const starterCode = textarea.defaultValue;
  // Call this to redraw the line numbers. Give it a line's number to highlight that line.
  const drawLineNumbers = codeEditor(root.querySelector(".editor"), INDENT, () => checkButton.click());

  // The code that Undo brings back, or null if there is nothing to undo.
  let codeForUndo = readSavedCode("parser-undo");

  // Returns the code that is saved under a key, or null if the key holds anything else.
  function readSavedCode(key) {
    const value = memory.get(key);
    return typeof value === "string" ? value : null;
  }

  // Shows Undo only if there is something to undo.
  function updateUndoButton() {
    undoButton.hidden = codeForUndo === null;
  }

  // Updates the page after the code has changed. The last result no longer applies.
  function showCodeChanged() {
    drawLineNumbers();
    updateUndoButton();
    userInput.markResultStale();
    userInput.cancelJobs("This code is not checked yet.");
  }

  // Saves the code in the editor, and updates the page.
  function saveCode() {
    memory.set("parser", textarea.value);
    showCodeChanged();
  }

  // Puts the saved code in the editor.
  function loadSavedCode() {
    codeForUndo = readSavedCode("parser-undo");
    textarea.value = readSavedCode("parser") ?? textarea.value;
    showCodeChanged();
  }

  // Puts other code in the editor. If the reader had edited the code that it replaces, Undo can bring that back.
  function replaceCode(code) {
    codeForUndo = textarea.value === starterCode ? null : textarea.value;
    memory.set("parser-undo", codeForUndo);
    textarea.value = code;
    saveCode();
  }

  // Highlights the line that the result blames, in words such as "See line 5:" or "Python cannot read line 5:".
  function highlightErrorLine() {
    const match = userInput.resultArea.textContent.match(/(?:See|read) line (\d+):/);
    drawLineNumbers(match?.[1]);
  }

  // Has Python run the checks on the code.
  function checkCode() {
    const readFiles = () => [textFile("", textarea.value), textFile("", setup.samples)];
    userInput.submit(readFiles, highlightErrorLine);
  }

  textarea.oninput = saveCode;
  checkButton.onclick = checkCode;
  resetButton.onclick = () => {
    if (textarea.value !== starterCode) {
      replaceCode(starterCode);
    }
  };
  undoButton.onclick = () => {
    replaceCode(codeForUndo);
    // A hidden button cannot keep the keyboard's focus.
    if (undoButton.hidden) {
      checkButton.focus();
    }
  };
  // This event comes when another tab saves something.
  addEventListener("storage", (event) => {
    if (event.key === "ptc-lab.parser") {
      loadSavedCode();
    }
  });

  const savedCode = readSavedCode("parser");
  if (savedCode !== null && savedCode !== textarea.value) {
    loadSavedCode();
  }
  updateUndoButton();
  textarea.readOnly = false;
}
