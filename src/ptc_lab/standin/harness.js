// Runs one program against the tool outputs known so far. The stand-in (QuickJS) and the lesson's playground
// (a browser worker) both load this file. The host calls step() each time the microtask queue is empty, until
// step() returns a report as JSON text. After a pause, step(later) goes on, given more history as JSON text.
//
// job: {code, seed, now, tools: {name: {allowed, barred, custom, parsed}}, history: [[name, arguments, output]],
//       maxCalls, maxOutput}
// locate: gives the line of a syntax error, in an engine that leaves it out of the stack.
function harness(job, locate) {
  "use strict";
  const { parse, stringify } = JSON;
  const PAD = 1000; // the program starts this many lines down, which tells its stack frames from ours
  const calls = [], written = [];
  let answered = 0, size = 0, ending = null;

  function lineOf(error, located) {
    const stack = [...String(error?.stack).matchAll(/:(\d+):\d+\)?$/gm)].map((match) => match[1]);
    const line = [located, ...stack].find((each) => each > PAD);
    return line ? Math.min(line - PAD, job.code.trimEnd().split("\n").length) : null;
  }

  function fail(cause, line) {
    const short = cause.length > 1900 ? `${cause.slice(0, 1900)}…` : cause;
    ending = { status: "incomplete", result: line ? `${short} (line ${line})` : short };
  }

  function threw(error, located) {
    try {
      if (error === null) fail("The program threw null, which is how the engine reports running out of memory.");
      else fail(error instanceof Error ? String(error) : `Uncaught ${stringify(error)}`, lineOf(error, located));
    } catch {
      fail("The program threw a value that cannot be shown.");
    }
  }

  // The real runtime was recorded handing programs objects with sorted keys.
  function sorted(value) {
    if (Array.isArray(value)) return value.map(sorted);
    if (value === null || typeof value !== "object") return value;
    return Object.fromEntries(Object.keys(value).sort().map((key) => [key, sorted(value[key])]));
  }

  function sameJson(one, other) {
    try {
      return stringify(sorted(parse(one))) === stringify(sorted(parse(other)));
    } catch {
      return false;
    }
  }

  function spend(length) {
    size += length;
    if (size > job.maxOutput) throw new RangeError(`more than ${job.maxOutput} characters of arguments and output`);
  }

  function call(name, input) {
    const tool = Object.hasOwn(job.tools, name) && job.tools[name];
    if (!tool) throw new TypeError(`tools.${name} is not declared in the request`);
    if (!tool.allowed) throw new TypeError(`tools.${name} ${tool.barred ?? "does not allow programmatic calls"}`);
    if (calls.length >= job.maxCalls) throw new RangeError(`more than ${job.maxCalls} tool calls`);
    const text = tool.custom ? input : stringify(input ?? {});
    if (typeof text !== "string" || !(tool.custom || text.startsWith("{")))
      throw new TypeError(`tools.${name} takes ${tool.custom ? "a string" : "an object"}`);
    spend(text.length);
    // Only for the first unanswered call: the engine finds a line by scanning the whole program.
    const line = calls.length === job.history.length ? lineOf(new Error()) : null;
    return new Promise((resolve) => calls.push({ name, arguments: text, line, resolve }));
  }

  function write(value) {
    const text = typeof value === "string" ? value : (stringify(value) ?? String(value));
    spend(text.length + 1);
    written.push(text);
  }

  // A resume runs the code again, so nothing in it may differ from one run to the next.
  function freezeTheWorld() {
    let state = job.seed >>> 0;
    Math.random = () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
    const Clock = Date;
    Clock.now = () => job.now;
    globalThis.Date = Clock.prototype.constructor = new Proxy(Clock, {
      apply: () => String(new Clock(job.now)),
      construct: (_, args, target) => Reflect.construct(Clock, args.length ? args : [job.now], target),
    });
    Object.defineProperty(globalThis, "performance", { value: undefined });
  }

  // The declaration is hoisted and thrown, so nothing runs yet, not even code that closes it with a stray brace.
  function compile(code) {
    const source = `async function $program() {${"\n".repeat(PAD)}${code}\n}`;
    try {
      (0, eval)(`"use strict"; throw $program; ${source}`);
    } catch (thrown) {
      if (typeof thrown !== "function") return { error: thrown };
      const shown = String(thrown);
      return shown === source ? { program: thrown } : { strayBrace: shown.split("\n").length - PAD };
    }
  }

  function start() {
    const { program, error, strayBrace } = compile(job.code);
    const brace = error ? compile(`${job.code}\n{`).strayBrace : strayBrace;
    if (brace) return fail("SyntaxError: unexpected '}'", brace);
    if (error) return threw(error, locate?.(error));
    const declared = Object.fromEntries(Object.keys(job.tools).map((name) => [name, (input) => call(name, input)]));
    globalThis.tools = new Proxy(declared, {
      get: (_, name) =>
        typeof name === "symbol" || name in declared || name === "then" || name === "toJSON"
          ? declared[name]
          : (input) => call(name, input),
    });
    globalThis.text = write;
    globalThis.image = (source) => write({ type: "image", image_url: source?.image_url ?? source });
    freezeTheWorld();
    program().then(() => (ending = { status: "completed", result: written.join("\n") }), threw);
  }

  function report(fields) {
    return stringify({ ...fields, answered }, (_, value) =>
      typeof value === "string" ? value.toWellFormed() : value);
  }

  function step(later) {
    if (later) job.history = job.history.concat(parse(later));
    const batch = calls.slice(answered);
    if (ending?.status === "completed" && batch.length)
      fail(`The program ended without waiting for tools.${batch[0].name}. Is an await missing?`, batch[0].line);
    if (!ending && !batch.length) fail("The program waits for a promise that never settles.");
    if (ending) return report(ending);

    if (answered === job.history.length) return report({ status: "paused", calls: batch });

    for (const waiting of batch) {
      const [name, text, output] = job.history[answered] ?? [];
      if (name !== waiting.name || !(text === waiting.arguments || sameJson(text, waiting.arguments)))
        return report({ status: "diverged" });
      waiting.resolve(job.tools[name].parsed ? sorted(parse(output)) : output);
      answered++;
    }
    return null;
  }

  start();
  return step;
}
