// Helpers for all the other scripts: saved values, new elements, and copying to the clipboard.
//
// The site's scripts are classic scripts that share one global scope. They cannot be modules, because a page that is
// opened from disk may not load a module.
"use strict";

// JSON values in localStorage, under keys that start with "ptc-lab.".
// Storage can be forbidden, as it is in some private windows. The page then works, but remembers nothing.
const memory = {
  // Returns the saved value, or null if there is none or it cannot be read.
  get(key) {
    try {
      return JSON.parse(localStorage.getItem(`ptc-lab.${key}`));
    } catch {
      return null;
    }
  },

  // Saves a value, if the browser allows it.
  set(key, value) {
    try {
      localStorage.setItem(`ptc-lab.${key}`, JSON.stringify(value));
    } catch {
      // Storage is forbidden or full.
    }
  },
};

// Returns a new element. A child that is a string becomes text, and is never read as HTML.
function element(tag, className = "", ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

// Returns an error message that a screen reader announces. Each part is text or an element.
function alertElement(...parts) {
  const message = element("p", "problem", ...parts);
  message.role = "alert";
  return message;
}

// Copies text to the clipboard, and shows for a moment on the button whether that worked.
async function copyToClipboard(button, text) {
  // Only the first click sees the true label. A quick second click would see "Copied".
  button.dataset.label ??= button.textContent;
  button.setAttribute("aria-live", "polite");
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  } catch {
    button.textContent = "Could not copy";
  }
  setTimeout(() => {
    button.textContent = button.dataset.label;
  }, 1500);
}

// Adds a Copy button to each block of code inside `root` that does not have one yet.
function addCopyButtons(root) {
  for (const block of root.querySelectorAll(".code:not(:has(button))")) {
    const button = element("button", "", "Copy");
    button.type = "button";
    button.onclick = () => copyToClipboard(button, block.querySelector("pre").textContent);
    block.append(button);
  }
}
