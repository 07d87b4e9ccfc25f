// Applies the saved theme before the first paint, so that a dark page does not flash white.
//
// This must be a file of its own. On file://, when an inline script is the first to read localStorage, Chromium
// sometimes gives the page an empty storage that no other page shares, and the reader's saved work seems lost.
"use strict";

// The stylesheets use this class to show the controls that need JavaScript.
document.documentElement.className = "js";

try {
  const isDark = JSON.parse(localStorage.getItem("ptc-lab.dark"));
  if (isDark !== null) {
    document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  }
} catch {
  // Storage can be forbidden, as it is in some private windows. The page then follows the system's theme.
}
