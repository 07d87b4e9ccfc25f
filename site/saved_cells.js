// Keeps the reader's edits of a lesson's cells in localStorage.
//
// This is version 3 of the saved work. A cell's key is "ptc-lab.cell.PAGE.NAME", and its value is {code, undo, typed}:
// the edited code or null, the code that Undo brings back or null, and whether the reader typed any of `code`.
"use strict";

// Versions 1 and 2 saved two cells under keys of their own. Those keys are read until the cell is saved again.
const OLDER_KEYS = {
  "cell.one-exchange.program": { code: "program", undo: "undo", convert: programAsCell },
  "cell.the-two-sided-fix.parser": { code: "parser", undo: "parser-undo", convert: (code) => code },
};

// Returns the Python cell that holds a JavaScript program. Versions 1 and 2 saved only the JavaScript.
function programAsCell(program) {
  if (program.includes('"""')) {
    return `PROGRAM = ${JSON.stringify(program)}`; // it would end a raw string, and a JSON string is valid Python
  }
  return `PROGRAM = r"""\n${program.replace(/^\n+|\n+$/g, "")}\n"""`;
}

// Returns the functions that read and write the saved edit of one cell on this page.
function savedCell(name) {
  const key = `cell.${document.body.dataset.page}.${name}`;

  // Returns a stored value if it is text. Anything else is damage, and counts as nothing saved.
  function textOrNull(value) {
    return typeof value === "string" ? value : null;
  }

  // Returns the code under a key of version 1 or 2, as a cell's code.
  function readOlder(olderKey) {
    const value = memory.get(olderKey);
    // The playground's Undo held the program together with its ticks.
    const code = textOrNull(value?.program ?? value);
    return code === null ? null : OLDER_KEYS[key].convert(code);
  }

  return {
    read() {
      const saved = memory.get(key);
      if (saved === null && key in OLDER_KEYS) {
        return { code: readOlder(OLDER_KEYS[key].code), undo: readOlder(OLDER_KEYS[key].undo) };
      }
      return { code: textOrNull(saved?.code), undo: textOrNull(saved?.undo), typed: saved?.typed };
    },
    write(value) {
      memory.set(key, value);
    },
    onChangeInOtherTab(listener) {
      addEventListener("storage", (event) => {
        if (event.key === `ptc-lab.${key}`) {
          listener();
        }
      });
      // A page that the Back button brings back has missed those events.
      addEventListener("pageshow", (event) => {
        if (event.persisted) {
          listener();
        }
      });
    },
  };
}
