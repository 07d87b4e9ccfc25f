// Line numbers and keys for a textarea of code. Returns a function that numbers the lines again, and may mark one.
"use strict";

function codeEditor(root, indent, run) {
  const area = root.querySelector("textarea"), lines = root.querySelector("div");
  const insert = (text) => document.execCommand("insertText", false, text); // nothing else keeps the browser's undo
  const lineStart = () => area.value.slice(0, area.selectionStart).lastIndexOf("\n") + 1;

  // Tab indents only once the reader is at work here, so that it never holds someone who is passing through.
  let working = false;
  area.addEventListener("pointerdown", () => (working = true));
  area.addEventListener("blur", () => (working = false));

  function shift(back) {
    const { selectionStart: from, selectionEnd: to, value } = area, start = lineStart();
    if (from === to && !back) return insert(indent);
    const end = `${value}\n`.indexOf("\n", Math.max(from, to - 1)), old = value.slice(start, end);
    const text = back ? old.replace(RegExp(`^ {1,${indent.length}}`, "gm"), "") : old.replace(/^/gm, indent);
    if (text === old) return;
    area.setSelectionRange(start, end);
    insert(text);
    const caret = Math.max(start, from + text.length - old.length);
    from === to ? area.setSelectionRange(caret, caret) : area.setSelectionRange(start, start + text.length);
  }

  area.addEventListener("keydown", (event) => {
    if (area.readOnly) return;
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run();
    else if (event.key === "Tab" && working) shift(event.shiftKey);
    else return void (event.key === "Shift" || (working = !["Escape", "Tab"].includes(event.key)));
    event.preventDefault();
  });

  // A phone's keyboard has no Tab, and sends no Enter key: a new line brings its own indent.
  area.addEventListener("beforeinput", (event) => {
    if (event.inputType !== "insertLineBreak") return;
    const before = area.value.slice(lineStart(), area.selectionStart);
    event.preventDefault();
    insert(`\n${before.match(/^ */)[0]}${/[:{[(]\s*$/.test(before) ? indent : ""}`);
  });

  return (faulty) => {
    lines.replaceChildren(...area.value.split("\n").map((line) => element("div", "", element("span", "", line))));
    lines.children[faulty - 1]?.classList.add("at-fault");
  };
}
