// Runs the reader's program on the stand-in's own harness: in a worker, in a sandboxed frame that may load nothing.
"use strict";
{
  const root = document.querySelector(".playground");
  const { harness, job, goals } = JSON.parse(root.dataset.setup);
  const editor = root.querySelector("textarea"), output = root.querySelector(".run");
  const SECONDS = 1.5; // any longer, and a program that only allocates can take the tab down
  const POLICY = "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; worker-src blob:";
  const HIDDEN = ["console", "fetch", "setTimeout", "setInterval", "performance", "postMessage", "importScripts"];

  // A message is a task, so the program's microtasks have all run by the time that it arrives.
  const WORKER = `${harness}
    onmessage = ({ data }) => {
      const reply = postMessage.bind(self), { port1, port2 } = new MessageChannel(), step = harness(data);
      port1.onmessage = () => { const report = step(); report ? reply(report) : port2.postMessage(0); };
      port2.postMessage(0);
    };`;
  const FRAME = `<meta http-equiv="Content-Security-Policy" content="${POLICY}"><script>
    onmessage = ({ data }) => {
      const worker = new Worker(URL.createObjectURL(new Blob([data.source])));
      worker.onmessage = (event) => parent.postMessage(event.data, "*");
      worker.postMessage(data.job);
    };<\/script>`;

  function execute(code) {
    return new Promise((resolve) => {
      const frame = Object.assign(document.createElement("iframe"), { hidden: true, srcdoc: FRAME });
      const finish = (report) => {
        removeEventListener("message", listen);
        frame.remove(); // which ends its worker
        resolve(report);
      };
      const listen = (event) => event.source === frame.contentWindow && finish(JSON.parse(event.data));
      frame.sandbox = "allow-scripts";
      frame.onload = () => {
        const own = { ...job, code, history: [], now: Date.now(), hide: HIDDEN };
        frame.contentWindow.postMessage({ source: WORKER, job: own }, "*");
        const result = `The program ran past the time limit of ${SECONDS} s.`;
        setTimeout(finish, SECONDS * 1000, { status: "incomplete", result, batches: [] });
      };
      addEventListener("message", listen);
      document.body.append(frame);
    });
  }

  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }

  function show(report) {
    const run = { ...report, pauses: report.batches.length, calls: report.batches.flat().length };
    const pauses = run.batches.slice(0, 12).map((batch) =>
      element("li", "", ...batch.slice(0, 12).flatMap((call) => [element("code", "term call", call.slice(0, 80)), " "])));
    const ending = element("p", "", element("code", "term result", run.status),
      ` after ${run.pauses} pause${run.pauses === 1 ? "" : "s"}: `, element("code", "value", run.result.slice(0, 500)));
    output.replaceChildren(element("ol", "", ...pauses), ending);
    root.querySelectorAll(".goals li").forEach((goal, at) => {
      if (!Object.entries(goals[at]).every(([key, value]) => run[key] === value)) return;
      goal.classList.add("met");
      goal.querySelector(".unseen").textContent = ": done";
    });
  }

  const button = root.querySelector("[data-run]");
  button.onclick = async () => {
    if (button.ariaDisabled === "true") return;
    button.ariaDisabled = true;
    output.replaceChildren(element("p", "aside", "Running…"));
    const report = await execute(editor.value);
    button.ariaDisabled = false;
    show(report);
  };
  editor.oninput = () => memory.set("program", editor.value);
  editor.onkeydown = (event) => void (event.key === "Enter" && (event.ctrlKey || event.metaKey) && button.click());
  root.querySelector("[data-reset]").onclick = () => {
    editor.value = editor.defaultValue;
    editor.oninput();
    output.replaceChildren(element("p", "aside", "The first program is back. Press Run."));
  };
  editor.value = memory.get("program") ?? editor.defaultValue;
  output.replaceChildren(element("p", "aside", "Press Run."));
}
