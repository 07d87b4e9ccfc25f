// Sets up what every page has: the skip link, the menu, the figures, the Copy buttons and the theme button.
"use strict";
{
  // Makes "Skip to the lesson" move the focus. Followed as a link, it would erase the figures' states in the address.
  function setUpSkipLink(link) {
    link.onclick = (event) => {
      event.preventDefault();
      document.querySelector("main").focus();
    };
  }

  // Closes the Contents menu, a <details> element, on Escape and on a click outside it.
  function setUpMenu(menu) {
    addEventListener("click", (event) => {
      if (!menu.contains(event.target)) {
        menu.open = false;
      }
    });
    addEventListener("keydown", (event) => {
      if (event.key === "Escape" && menu.open) {
        menu.open = false;
        menu.querySelector("summary").focus();
      }
    });
  }

  // Makes the Dark button switch the theme, and save the choice for the other pages.
  function setUpThemeButton(button) {
    // Applies a theme. Null means that the reader has not chosen, so the page follows the system.
    function applyTheme(isDark) {
      const rootStyle = document.documentElement.style;
      if (isDark === null) {
        rootStyle.colorScheme = "";
        button.ariaPressed = matchMedia("(prefers-color-scheme: dark)").matches;
      } else {
        rootStyle.colorScheme = isDark ? "dark" : "light";
        button.ariaPressed = isDark;
      }
    }

    button.onclick = () => {
      const isDark = button.ariaPressed !== "true";
      memory.set("dark", isDark);
      applyTheme(isDark);
    };
    // The browser's Back button can bring a page back as it was, although the theme has changed since.
    addEventListener("pageshow", (event) => {
      if (event.persisted) {
        applyTheme(memory.get("dark"));
      }
    });
    applyTheme(memory.get("dark"));
  }

  // Scrolls to the figure or the anchor that the address names, and opens every fold that hides it.
  function revealLinkTarget() {
    const figureIds = [...statesInAddress().keys()];
    const targetId = figureIds.at(-1) ?? location.hash.slice(1);
    const target = document.getElementById(targetId);
    if (!target) {
      return;
    }
    let fold = target.closest("details");
    while (fold) {
      fold.open = true;
      fold = fold.parentNode.closest("details");
    }
    target.scrollIntoView();
  }

  setUpSkipLink(document.querySelector(".skip"));
  setUpMenu(document.querySelector(".menu"));
  for (const figure of document.querySelectorAll(".explorable")) {
    setUpExplorable(figure);
  }
  addCopyButtons(document);
  setUpThemeButton(document.querySelector("[data-theme]"));
  addEventListener("hashchange", revealLinkTarget);
  revealLinkTarget();
}
