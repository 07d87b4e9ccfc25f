// What every page does: swap an explorable's panes, keep its state in the link, copy code, switch the theme.
"use strict";

// Storage can be forbidden, as it is in some private windows. The page then simply remembers nothing.
const memory = {
  get(key) {
    try { return JSON.parse(localStorage.getItem(`ptc-lab.${key}`)); } catch { return null; }
  },
  set(key, value) {
    try { localStorage.setItem(`ptc-lab.${key}`, JSON.stringify(value)); } catch {}
  },
};

async function copy(button, text) {
  const label = (button.dataset.label ??= button.textContent);
  button.setAttribute("aria-live", "polite");
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    button.textContent = "The browser refused";
  }
  setTimeout(() => (button.textContent = label), 1500);
}

function element(tag, className = "", ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function addCopyButtons(root) {
  for (const block of root.querySelectorAll(".code:not(:has(button))")) {
    const button = Object.assign(element("button", "", "Copy"), { type: "button" });
    button.onclick = () => copy(button, block.querySelector("pre").textContent);
    block.append(button);
  }
}

const linked = () => new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");

function explorable(figure) {
  const states = JSON.parse(figure.dataset.states);
  const form = figure.querySelector("form"), share = figure.querySelector("[data-share]");
  const inputs = [...new Set([...form.querySelectorAll("input")].map((input) => form.elements[input.name]))];
  const templates = figure.querySelectorAll(":scope > template");
  const panes = figure.querySelectorAll("[data-pane]");
  const read = () => inputs.map((input) => (input.type === "checkbox" ? +input.checked : +input.value));
  const exists = (state) => Object.hasOwn(states, state.join("."));
  const last = inputs.length - 1;
  let shown = [], current = [];

  function show(state) {
    while (!exists(state)) state[last]--; // this example has fewer steps than the last one
    inputs.forEach((input, at) => {
      if (input.type === "range") {
        const values = input.dataset.values.split(",");
        input.max = values.findLastIndex((_, step) => exists(state.with(at, step)));
        input.ariaValueText = input.parentNode.querySelector("[data-value]").textContent = values[state[at]];
        for (const button of input.parentNode.querySelectorAll("button"))
          button.ariaDisabled = !exists(state.with(at, state[at] + +button.dataset.by));
      }
      if (input.type === "checkbox") input.checked = state[at];
      else input.value = state[at];
    });
    const wanted = states[state.join(".")];
    wanted.forEach((stored, at) => {
      if (stored !== shown[at]) panes[at].replaceChildren(templates[stored].content.cloneNode(true));
    });
    [shown, current] = [wanted, state];
    addCopyButtons(figure);
  }

  function link() {
    const all = linked();
    all.delete(figure.id); // the figure named last is the one that the link scrolls to
    all.set(figure.id, read().join("."));
    history.replaceState(null, "", `#${all}`);
  }

  // The address decides: a figure that it does not name is at its start.
  function restore() {
    const state = linked().get(figure.id);
    delete figure.dataset.moved;
    show((Object.hasOwn(states, state) ? state : figure.dataset.start).split(".").map(Number));
  }

  form.oninput = () => {
    const state = read();
    const sameExample = state.every((value, at) => at === last || value === current[at]);
    if (!sameExample && "restarts" in figure.dataset) state[last] = 0;
    if (sameExample && inputs[last].type === "range" && state[last] === current[last] + 1) figure.dataset.moved = "forward";
    else delete figure.dataset.moved;
    show(state);
    if (share) link();
  };
  form.onsubmit = (event) => event.preventDefault();
  for (const button of form.querySelectorAll("[data-by]"))
    button.onclick = () => {
      button.parentNode.querySelector("input").stepUp(+button.dataset.by);
      form.oninput();
    };
  restore();
  if (!share) return;
  share.onclick = () => (link(), copy(share, location.href));
  addEventListener("hashchange", restore);
}

function reveal() {
  const target = document.getElementById([...linked().keys()].at(-1) ?? location.hash.slice(1));
  for (let fold = target?.closest("details"); fold; fold = fold.parentNode.closest("details")) fold.open = true;
  target?.scrollIntoView();
}

function theme(button) {
  const apply = (dark) => {
    document.documentElement.style.colorScheme = dark === null ? "" : dark ? "dark" : "light";
    button.ariaPressed = dark ?? matchMedia("(prefers-color-scheme: dark)").matches;
  };
  button.onclick = () => {
    const dark = button.ariaPressed !== "true";
    memory.set("dark", dark);
    apply(dark);
  };
  const recall = () => apply(memory.get("dark"));
  addEventListener("pageshow", (event) => event.persisted && recall());
  recall();
}

function menu(fold) {
  addEventListener("click", (event) => fold.contains(event.target) || (fold.open = false));
  addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || !fold.open) return;
    fold.open = false;
    fold.querySelector("summary").focus();
  });
}

// Followed as a link, it would replace the figures' states in the address.
document.querySelector(".skip").onclick = (event) => {
  event.preventDefault();
  document.querySelector("main").focus();
};
menu(document.querySelector(".menu"));
document.querySelectorAll(".explorable").forEach(explorable);
addCopyButtons(document);
theme(document.querySelector("[data-theme]"));
addEventListener("hashchange", reveal);
reveal();
