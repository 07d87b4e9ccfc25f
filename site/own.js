// The reader's own response, transcript or parser goes to python.js, and the HTML that comes back is shown.
"use strict";
{
  const root = document.querySelector(".own"), find = (selector) => root.querySelector(selector);
  const { task, sample, limit, samples, seconds, endless } = JSON.parse(root.dataset.setup);
  const area = find("textarea"), outcome = find(".outcome"), bar = find("progress");
  const say = (text) => (find(".busy [role=status]").textContent = text);
  const text = (name, content) => [name, new TextEncoder().encode(content)];
  find("[data-size]").textContent = python.megabytes;

  function problem(...words) {
    outcome.replaceChildren(Object.assign(element("p", "problem", ...words), { role: "alert" }));
    outcome.classList.remove("stale");
    say("");
  }
  const giveUp = (cause) => problem(`${cause.replace(/\.$/, "")}. `, find("[data-instead]").cloneNode(true));

  async function loaded() {
    let over = false;
    try {
      await python.load((share) => {
        if (over) return;
        bar.hidden = false;
        share < 1 ? (bar.value = share) : bar.removeAttribute("value");
        say(share < 1 ? `Loading Python, ${python.megabytes} MB…` : "Starting Python…");
      });
      if (!bar.hidden) say("");
      return true;
    } catch (error) {
      giveUp(`Python could not load: ${error.message}`);
      return false;
    } finally {
      over = bar.hidden = true;
    }
  }

  // Jobs take turns, and one that a newer has overtaken is skipped. `read` gives the files.
  let latest, turn = Promise.resolve();
  function submit(read, shown) {
    const job = (latest = {});
    outcome.classList.add("stale");
    turn = turn.then(async () => {
      if (job !== latest || !(await loaded()) || job !== latest) return;
      say("Working…");
      try {
        const result = await python.run(task, await read(), seconds);
        if (job !== latest) return;
        outcome.innerHTML = result.html; // Jinja has escaped all that came from the reader
        outcome.classList.remove("stale");
        outcome.querySelectorAll(".explorable").forEach(explorable);
        for (const link of outcome.querySelectorAll("a")) link.target = "_blank"; // Back would not bring the file back
        say(result.status);
        shown(result);
      } catch (error) {
        if (job !== latest) return;
        if (error.name === "TimeoutError") problem(endless);
        else if (error.name === "Unreadable") problem(error.message);
        else giveUp(`Python stopped: ${error.message}`);
      }
    });
  }
  function withdraw(message) {
    latest = {};
    if (bar.hidden) say(message);
  }

  // A run on the sample, while the reader looks for their file, does the imports that their own run would wait for.
  let reached;
  const reach = () => (reached ??= turn = turn.then(async () => {
    if ((await loaded()) && sample && !latest) await python.run(task, [text("", sample)]).catch(() => {});
  }));
  for (const control of root.querySelectorAll("textarea, button"))
    for (const type of ["focus", "click"]) control.addEventListener(type, reach);

  function files() {
    const picker = find("input"), save = find("[data-save]");
    let typing, report;

    function take(read) {
      clearTimeout(typing);
      save.hidden = true;
      submit(read, (result) => (save.hidden = !(report = result.report)));
    }
    async function bytesOf(file) {
      try {
        return [file.name, new Uint8Array(await file.slice(0, limit + 1).arrayBuffer())];
      } catch {
        throw new DOMException(`${file.name}: the browser cannot read this. If it is a folder, pick the files in it`, "Unreadable");
      }
    }
    function takeFiles(list) {
      const chosen = [...list].sort((one, other) => (one.name < other.name ? -1 : 1)).slice(0, picker.multiple ? Infinity : 1);
      if (chosen.length) take(() => Promise.all(chosen.map(bytesOf)));
    }

    area.oninput = (event) => {
      clearTimeout(typing);
      const pasted = () => take(() => [text("the pasted text", area.value)]);
      if (area.value.trim()) return void (typing = setTimeout(pasted, event.inputType === "insertFromPaste" ? 0 : 300));
      withdraw("");
      outcome.replaceChildren();
      save.hidden = true;
    };
    find("[data-sample]").onclick = () => {
      if (!area.value.trim()) area.value = sample;
      take(() => [text("the sample, made by the stand-in", sample)]);
    };
    find("[data-pick]").onclick = () => picker.click();
    picker.onchange = () => {
      takeFiles(picker.files);
      picker.value = ""; // so that the same file, changed, can be picked again
    };
    save.onclick = () => {
      const href = URL.createObjectURL(new Blob([report], { type: "text/html" }));
      Object.assign(element("a"), { href, download: "ptc-lab-report.html" }).click();
      setTimeout(URL.revokeObjectURL, 60_000, href);
    };

    // A file that is dropped beside the box counts too. The browser would leave the page to show it.
    for (const type of ["dragover", "dragleave", "drop"])
      addEventListener(type, (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        root.classList.toggle("dropping", type === "dragover");
        if (type !== "drop") return void reach();
        takeFiles(event.dataTransfer.files);
        find(".drop").scrollIntoView({ block: "nearest" });
      });
  }

  function exercise() {
    const check = find("[data-run]"), undo = find("[data-undo]");
    const number = codeEditor(find(".editor"), "    ", () => check.click());
    const saved = (key) => (typeof memory.get(key) === "string" ? memory.get(key) : null);
    let earlier = saved("parser-undo");

    function changed() {
      number();
      undo.hidden = earlier === null;
      outcome.classList.add("stale");
      withdraw("This code is not checked yet.");
    }
    function swap(code) {
      memory.set("parser-undo", (earlier = area.value === area.defaultValue ? null : area.value));
      area.value = code;
      area.oninput();
    }
    function recall() {
      earlier = saved("parser-undo");
      area.value = saved("parser") ?? area.value;
      changed();
    }

    area.oninput = () => (memory.set("parser", area.value), changed());
    check.onclick = () =>
      submit(() => [text("", area.value), text("", samples)], () => number(outcome.textContent.match(/(?:See|read) line (\d+):/)?.[1]));
    find("[data-reset]").onclick = () => area.value === area.defaultValue || swap(area.defaultValue);
    undo.onclick = () => (swap(earlier), undo.hidden && check.focus());
    addEventListener("storage", ({ key }) => key === "ptc-lab.parser" && recall()); // from another tab
    if ((saved("parser") ?? area.value) !== area.value) recall();
    undo.hidden = earlier === null;
    area.readOnly = false;
  }

  task === "exercise" ? exercise() : files();
}
