// Runs one program against the tool outputs that are known so far.
//
// It runs on QuickJS: in worker.py, and on the site in site/python_worker.js.
//
// harness(job) starts the program, and returns the function step.
//
//   job.code        The program.
//   job.tools       For each tool's name: {allowed, whyNot, custom, parsed}. A program may call the tool if it is
//                   `allowed`, and `whyNot` may give the reason if it is not. A `custom` tool takes a string and not an
//                   object. The output of a `parsed` tool is parsed as JSON.
//   job.history     [name, arguments, output] for each call that the client has answered.
//   job.seed        The seed of Math.random.
//   job.now         The time that Date shows, in milliseconds.
//   job.maxCalls    The most tool calls that the program may make.
//   job.maxOutput   The most characters that it may produce, in arguments and output together.
//
// The host calls step() each time the microtask queue is empty, until it returns a report as JSON text. ProgramReport
// in runtime.py describes the report. After a pause, step(newHistory) goes on, given more history as JSON text.
function harness(job) {
  "use strict";
  // Saved now, because the program could replace them.
  const { parse, stringify } = JSON;
  // The program starts this many lines down, so a higher line number in a stack must be the program's.
  const LINE_OFFSET = 1000;
  const MAX_CAUSE = 1900;

  const calls = []; // every call that the program has made, in order
  const outputLines = []; // what it has passed to text() and image()
  let answeredCount = 0;
  let characterCount = 0;
  let ending = null; // {status, result}, once the program has ended

  // Returns the line of the program at which an error arose, or null.
  function lineOf(error) {
    const frames = String(error?.stack).matchAll(/:(\d+):\d+\)?$/gm);
    const stackLines = [...frames].map((frame) => frame[1]);
    const line = stackLines.find((number) => number > LINE_OFFSET);
    if (!line) return null;
    // An unclosed bracket is reported after the program's last line.
    const lastLine = job.code.trimEnd().split("\n").length;
    return Math.min(line - LINE_OFFSET, lastLine);
  }

  // Ends the program as incomplete.
  function fail(cause, line) {
    let result = cause;
    if (cause.length > MAX_CAUSE) result = `${cause.slice(0, MAX_CAUSE)}…`;
    if (line) result += ` (line ${line})`;
    ending = { status: "incomplete", result };
  }

  // Ends the program because it threw `error`, which can be any value.
  function failOnThrow(error) {
    try {
      if (error === null) return fail("The program threw null, which is how the engine reports running out of memory.");
      const cause = error instanceof Error ? String(error) : `Uncaught ${stringify(error)}`;
      fail(cause, lineOf(error));
    } catch {
      fail("The program threw a value that cannot be shown.");
    }
  }

  // Returns a copy of a JSON value with sorted keys. Recordings show that the real runtime gives programs such objects.
  function sortKeys(value) {
    if (Array.isArray(value)) return value.map(sortKeys);
    if (value === null || typeof value !== "object") return value;
    const keys = Object.keys(value).sort();
    return Object.fromEntries(keys.map((key) => [key, sortKeys(value[key])]));
  }

  // Tells whether two texts differ only in JSON spacing and key order, if at all.
  function sameJson(one, other) {
    try {
      return one === other || stringify(sortKeys(parse(one))) === stringify(sortKeys(parse(other)));
    } catch {
      return false;
    }
  }

  function countCharacters(length) {
    characterCount += length;
    if (characterCount > job.maxOutput)
      throw new RangeError(`more than ${job.maxOutput} characters of arguments and output`);
  }

  // The program's `tools.NAME(input)`. It notes the call, and returns a promise that step() resolves.
  function callTool(name, input) {
    if (!Object.hasOwn(job.tools, name)) throw new TypeError(`tools.${name} is not declared in the request`);
    const tool = job.tools[name];
    if (!tool.allowed) throw new TypeError(`tools.${name} ${tool.whyNot ?? "does not allow programmatic calls"}`);
    if (calls.length >= job.maxCalls) throw new RangeError(`more than ${job.maxCalls} tool calls`);

    const text = tool.custom ? input : stringify(input ?? {});
    const isValid = typeof text === "string" && (tool.custom || text.startsWith("{"));
    if (!isValid) throw new TypeError(`tools.${name} takes ${tool.custom ? "a string" : "an object"}`);
    countCharacters(text.length);

    // Only the first new call gets its line. To find a line, the engine scans the whole program, which is slow.
    const line = calls.length === job.history.length ? lineOf(new Error()) : null;
    return new Promise((resolve) => calls.push({ name, arguments: text, line, resolve }));
  }

  // The program's `text(value)`.
  function write(value) {
    const text = typeof value === "string" ? value : (stringify(value) ?? String(value));
    countCharacters(text.length + 1);
    outputLines.push(text);
  }

  // Gives the program `tools`, `text` and `image`.
  function defineGlobals() {
    const toolFunction = (name) => (input) => callTool(name, input);
    const declared = Object.fromEntries(Object.keys(job.tools).map((name) => [name, toolFunction(name)]));
    // A name that is not declared gives a function too, so that the call fails with a clear message. The exceptions
    // are the names that JavaScript itself looks up, as for `await tools` or JSON.stringify(tools).
    globalThis.tools = new Proxy(declared, {
      get(_, name) {
        const isBuiltIn = typeof name === "symbol" || name === "then" || name === "toJSON";
        return isBuiltIn || name in declared ? declared[name] : toolFunction(name);
      },
    });
    globalThis.text = write;
    globalThis.image = (source) => write({ type: "image", image_url: source?.image_url ?? source });
  }

  // Seeds Math.random and stops the clock. A resume runs the code again, and it must do the same each time.
  function makeRepeatable() {
    let state = job.seed >>> 0;
    Math.random = () => {
      state = (Math.imul(state, 1664525) + 1013904223) >>> 0; // a linear congruential generator
      return state / 2 ** 32;
    };
    const RealDate = Date;
    RealDate.now = () => job.now;
    globalThis.Date = new Proxy(RealDate, {
      apply: () => String(new RealDate(job.now)),
      construct: (_, args, target) => Reflect.construct(RealDate, args.length ? args : [job.now], target),
    });
    RealDate.prototype.constructor = Date;
    Object.defineProperty(globalThis, "performance", { value: undefined });
  }

  // Compiles code as the body of an async function, without running it. Returns one of:
  //   {program}    the function
  //   {error}      a syntax error
  //   {braceLine}  the line of a stray "}" that closes the function too early
  function compile(code) {
    const source = `async function $program() {${"\n".repeat(LINE_OFFSET)}${code}\n}`;
    try {
      // The declaration is hoisted, so it can be thrown before any statement runs, even one after a stray "}".
      // `(0, eval)` runs the code in the global scope, where it cannot see the harness's variables.
      (0, eval)(`"use strict"; throw $program; ${source}`);
    } catch (thrown) {
      if (typeof thrown !== "function") return { error: thrown };
      const compiled = String(thrown);
      if (compiled === source) return { program: thrown };
      return { braceLine: compiled.split("\n").length - LINE_OFFSET };
    }
  }

  function start() {
    let { program, error, braceLine } = compile(job.code);
    // If an extra "{" at the end cures the error, its cause is a stray "}", and this finds that line.
    if (error) braceLine = compile(`${job.code}\n{`).braceLine;
    if (braceLine) return fail("SyntaxError: unexpected '}'", braceLine);
    if (error) return failOnThrow(error);

    defineGlobals();
    makeRepeatable();
    program().then(() => {
      ending = { status: "completed", result: outputLines.join("\n") };
    }, failOnThrow);
  }

  // Returns a report as JSON text. Half a surrogate pair is replaced, because it cannot be sent as UTF-8.
  function report(fields) {
    const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
    return stringify({ ...fields, answered_count: answeredCount }, wellFormed);
  }

  // Gives the waiting calls their outputs and returns null, or returns a report if the program cannot go on.
  function step(newHistory) {
    if (newHistory) job.history = job.history.concat(parse(newHistory));
    const waiting = calls.slice(answeredCount);
    if (ending?.status === "completed" && waiting.length)
      fail(`The program ended without waiting for tools.${waiting[0].name}. Is an await missing?`, waiting[0].line);
    if (!ending && !waiting.length) fail("The program waits for a promise that never settles.");
    if (ending) return report(ending);

    if (answeredCount === job.history.length) return report({ status: "paused", calls: waiting });

    for (const call of waiting) {
      const [name, text, output] = job.history[answeredCount] ?? [];
      if (name !== call.name || !sameJson(text, call.arguments)) return report({ status: "diverged" });
      call.resolve(job.tools[name].parsed ? sortKeys(parse(output)) : output);
      answeredCount++;
    }
    return null;
  }

  start();
  return step;
}
