// Runs the reader's program on the stand-in's own harness: in a worker, in a sandboxed frame that may load nothing.
"use strict";
{
  const root = document.querySelector(".playground"), find = (selector) => root.querySelector(selector);
  const { harness, job, globals, seconds, maxPauses, stopped, units, recount, wanted, misses, shown } =
    JSON.parse(root.dataset.setup);
  const editor = find("textarea"), output = find(".played");
  const runButton = find("[data-run]"), undoButton = find("[data-undo]");
  const number = codeEditor(find(".editor"), "  ", () => runButton.click());

  // The worker. Its first message is the job, and each later one the outputs for a pause.
  function work(globals) {
    const reply = postMessage.bind(self), raise = reportError.bind(self), { port1, port2 } = new MessageChannel();
    let step, line;
    addEventListener("error", (event) => (event.preventDefault(), (line = event.lineno)));
    addEventListener("unhandledrejection", (event) => event.preventDefault());
    // A message is a task, so the program's microtasks have all run by the time that it arrives.
    port1.onmessage = ({ data }) => {
      const report = step(data);
      report ? reply(report) : port2.postMessage("");
    };
    onmessage = ({ data }) => {
      if (step) return port2.postMessage(data);
      for (let scope = self; scope !== Object.prototype; scope = Object.getPrototypeOf(scope))
        for (const name of Object.getOwnPropertyNames(scope))
          if (!globals.includes(name)) Reflect.deleteProperty(scope, name);
      step = harness(data, (error) => (raise(error), line));
      port2.postMessage("");
    };
  }
  const WORKER = `${harness}(${work})("${globals}".split(" "))`;
  const POLICY = "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; worker-src blob:";
  const FRAME = `<meta http-equiv="Content-Security-Policy" content="${POLICY}"><script>
    onmessage = ({ data }) => {
      const worker = new Worker(URL.createObjectURL(new Blob([data])));
      worker.onmessage = (event) => parent.postMessage(event.data, "*");
      onmessage = (event) => worker.postMessage(event.data);
    };<\/script>`;

  // What the warehouse's tools answer, and the loop when the arguments are wrong.
  function answer(name, { sku, ...extra }, changed) {
    const invalid = (cause) => ({ error: `Invalid arguments for ${name}: ${cause}` });
    if (sku === undefined) return invalid("sku: this field is missing");
    if (typeof sku !== "string") return invalid("sku: Input should be a valid string");
    for (const key in extra) return invalid(`${key}: Extra inputs are not permitted`);
    const numbered = /^part-\d+$/.test(sku) && 20 + Number((BigInt(sku.slice(5)) * 37n) % 400n);
    const count = numbered || { ...units[name], ...changed[name] }[sku];
    if (typeof count !== "number") return { error: "no such part" };
    return { sku, units: count, notes: name === "get_stock" ? "" : undefined };
  }

  function play(code, changed = {}) {
    return new Promise((resolve) => {
      const frame = Object.assign(element("iframe"), { hidden: true, srcdoc: FRAME, sandbox: "allow-scripts" });
      const batches = [];
      let timer;
      function finish({ status = "incomplete", result = "The program broke the engine." }) {
        clearTimeout(timer);
        removeEventListener("message", listen);
        frame.remove(); // which ends its worker
        resolve({ status, result, batches });
      }
      function send(message) {
        clearTimeout(timer);
        timer = setTimeout(finish, seconds * 1000, { result: `The program ran past the time limit of ${seconds} s.` });
        frame.contentWindow.postMessage(message, "*");
      }
      function listen({ source, data }) {
        if (source !== frame.contentWindow) return;
        const report = JSON.parse(data), { calls } = report;
        if (!calls) return finish(report);
        if (batches.length === maxPauses) return finish(stopped);
        batches.push(calls.map((call) => `${call.name}(${call.arguments})`));
        send(JSON.stringify(calls.map(({ name, arguments: text }) =>
          [name, text, JSON.stringify(answer(name, JSON.parse(text), changed))])));
      }
      frame.onload = () => (send(WORKER), send({ ...job, code }));
      addEventListener("message", listen);
      document.body.append(frame);
    });
  }

  async function judge(code, { status, result, batches }) {
    if (status !== "completed") return [["incomplete"]];
    if (batches.flat().sort().join(" ") !== wanted.calls) return [[], misses.calls];
    if (result !== wanted.result) return [[], misses.result];
    if ((await play(code, recount)).result !== wanted.recount) return [[], misses.recount];
    return batches.length > 1 ? [["run"], misses.pauses] : [["run", "one-pause"]];
  }

  const count = (many, noun) => `${many} ${noun}${many === 1 ? "" : "s"}`;
  const more = (all, limit, noun) =>
    all.length > limit ? element("p", "aside", `… and ${count(all.length - limit, `more ${noun}`)}`) : "";
  const cut = (text, limit) => [...text].slice(0, limit).join("");
  const say = (text) => output.replaceChildren(element("p", "aside", text));

  function show({ status, result, batches }) {
    const chip = (call) =>
      [element("code", "term call", cut(call, shown.call), [...call].length > shown.call ? "…" : ""), " "];
    const pause = (batch) =>
      element("li", "", ...batch.slice(0, shown.calls).flatMap(chip), more(batch, shown.calls, "call"));
    output.replaceChildren(
      element("ol", "", ...batches.slice(0, shown.pauses).map(pause)),
      more(batches, shown.pauses, "pause"),
      element("p", "", element("code", "term result", status),
        ` after ${count(batches.length, "pause")}${result ? ":" : ", with no text."}`),
      result && Object.assign(element("pre", "", element("samp", "", cut(result, shown.result))), { tabIndex: 0 }),
      more([...result], shown.result, "character"));
  }

  const savedTicks = () => [memory.get("goals") ?? []].flat();
  let ticks = savedTicks(), undo = memory.get("undo"), running = null;

  function draw(miss = "") {
    number();
    for (const goal of root.querySelectorAll("[data-goal]")) {
      const said = goal.querySelector(".unseen"), met = ticks.includes(goal.dataset.goal);
      if (goal.classList.contains("met") !== met) said.textContent = met ? ": done" : "";
      goal.classList.toggle("met", met);
    }
    find(".miss").textContent = ticks.includes("one-pause") ? "" : miss;
    undoButton.hidden = typeof undo?.program !== "string";
  }

  function earn(met) {
    memory.set("goals", (ticks = [...new Set([...ticks, ...savedTicks(), ...met])])); // another tab may have some
  }

  editor.oninput = () => (memory.set("program", editor.value), draw());

  runButton.onclick = async () => {
    if (running) return;
    editor.oninput(); // a program that only allocates can take the tab down
    const code = editor.value, mine = (running = {});
    runButton.ariaDisabled = true;
    say("Running…");
    const run = await play(code.toWellFormed()), [met, miss] = await judge(code, run);
    if (running !== mine) return;
    running = runButton.ariaDisabled = null;
    earn(met);
    draw(miss);
    show(run);
    if (run.status === "incomplete" && code === editor.value) number(run.result.match(/\(line (\d+)\)$/)?.[1]);
  };

  // `keep` is what Undo will bring back.
  function replace(program, keep, message) {
    memory.set("undo", (undo = keep));
    running = runButton.ariaDisabled = null;
    editor.value = program;
    editor.oninput();
    say(message);
  }
  const edited = () => editor.value !== editor.defaultValue;

  find("[data-reset]").onclick = () => {
    if (!edited() && !ticks.length) return say("This is the first program. Press Run.");
    const program = edited() || undoButton.hidden ? editor.value : undo.program;
    const keep = { program, ticks: ticks.concat(undo?.ticks ?? []) };
    memory.set("goals", (ticks = []));
    replace(editor.defaultValue, keep, "The first program is back. Undo returns yours, and your ticks.");
  };
  undoButton.onclick = () => {
    const keep = edited() ? { program: editor.value } : null;
    earn(undo.ticks ?? []);
    replace(undo.program, keep, `Your program is back. ${keep ? "Undo again returns the newer one." : "Press Run."}`);
    if (!keep) runButton.focus();
  };

  const saved = memory.get("program");
  if (typeof saved === "string") editor.value = saved;
  editor.readOnly = false;
  draw();
  say("Press Run.");
}
