// Sets the saved theme before the first paint.
// This must be a file of its own. On file://, when an inline script is the first to read localStorage, Chromium
// sometimes gives the page an empty storage that no other page shares, and the reader's saved work seems lost.
"use strict";
document.documentElement.className = "js";
try {
  const dark = JSON.parse(localStorage.getItem("ptc-lab.dark"));
  if (dark !== null) document.documentElement.style.colorScheme = dark ? "dark" : "light";
} catch {
  // Storage can be forbidden, as it is in some private windows.
}
