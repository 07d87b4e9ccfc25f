// Colours Python while the reader types. The classes are those that report/highlighting.py uses for the built page.
"use strict";

// Returns the lines of some code, each as a list of text and <span> elements.
const highlightLines = (() => {
  const KEYWORDS = {
    python: `False None True and as assert async await break class continue def del elif else except finally for from
      global if import in is lambda nonlocal not or pass raise return try while with yield`,
    javascript: `async await break catch const continue else false finally for function if in let new null of return
      throw true try typeof undefined var while`,
  };
  // A string may be unfinished, as it is while the reader types it.
  const STRING = /"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?/;
  const STRINGS = {
    python: `"""[^]*?(?:"""|$)|'''[^]*?(?:'''|$)|${STRING.source}`,
    javascript: `\`[^\`]*\`?|${STRING.source}`,
  };
  const COMMENTS = { python: "#.*", javascript: "//.*" };
  // In the lessons, a raw string in triple quotes always holds a JavaScript program.
  const PROGRAM = /\br"""(?<program>[^]*?)(?="""|$)(?:""")?/;

  // Returns the expression that finds a language's tokens. Each group is named for its CSS class.
  function tokenPattern(language) {
    const keywords = KEYWORDS[language].split(/\s+/).join("|");
    const alternatives = [
      `(?<c>${COMMENTS[language]})`,
      `(?<s>${STRINGS[language]})`,
      `\\b(?<k>${keywords})\\b`,
      "\\b(?<n>\\d[\\d_.]*)",
    ];
    if (language === "python") {
      alternatives.unshift(PROGRAM.source);
    }
    return new RegExp(alternatives.join("|"), "g");
  }

  // Yields [text, CSS class] for each piece of the code. Plain text has no class.
  function* tokenize(code, language) {
    let end = 0;
    for (const match of code.matchAll(tokenPattern(language))) {
      yield [code.slice(end, match.index), ""];
      const [kind, text] = Object.entries(match.groups).find(([, value]) => value !== undefined);
      if (kind === "program") {
        const opening = 'r"""';
        yield [opening, "s"];
        yield* tokenize(text, "javascript");
        yield [match[0].slice(opening.length + text.length), "s"];
      } else {
        yield [text, kind];
      }
      end = match.index + match[0].length;
    }
    yield [code.slice(end), ""];
  }

  return (code) => {
    const lines = [[]];
    for (const [text, className] of tokenize(code, "python")) {
      for (const [index, part] of text.split("\n").entries()) {
        if (index > 0) {
          lines.push([]);
        }
        lines.at(-1).push(className ? element("span", className, part) : part);
      }
    }
    return lines;
  };
})();
