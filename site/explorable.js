// Drives an explorable: a figure with controls, such as switches and a step slider.
//
// The build has already drawn every state of the figure (see the macro `explorable` in figures/parts.html), so this
// script only swaps HTML. A state is a list with one number for each control, and its key is those numbers joined by
// dots, such as "1.3". The page's address holds the keys, as in #flow=1.3, so that a link can restore them.
"use strict";

// Returns the state keys that the page's address holds, by figure id. A plain anchor, such as #grades, holds none.
function statesInAddress() {
  if (!location.hash.includes("=")) {
    return new URLSearchParams();
  }
  return new URLSearchParams(location.hash.slice(1));
}

// Returns the state of each figure on the page, by its id.
function explorableStates() {
  const figures = [...document.querySelectorAll(".explorable[data-state]")];
  return Object.fromEntries(figures.map((figure) => [figure.id, figure.dataset.state.split(".").map(Number)]));
}

// Connects a figure's controls to its panes, and shows its first state.
//
// A figure that Python has redrawn in the page holds only one state. `renderState` then resolves to the panes of any
// other, as HTML by name, or to null if it fails.
function setUpExplorable(figure, renderState) {
  const form = figure.querySelector("form");
  const shareButton = figure.querySelector("[data-share]");
  const panes = figure.querySelectorAll("[data-pane]");
  const templates = figure.querySelectorAll(":scope > template");
  // For each state's key, the index of the template that each pane shows.
  const templatesByState = JSON.parse(figure.dataset.states);
  const controls = findControls();
  // In a figure with steps, the last control is the step. The controls before it choose the example.
  const stepIndex = controls.length - 1;

  let currentState = [];
  let currentTemplates = [];
  // The key of the state whose panes Python drew last, and whether it is drawing another.
  let renderedKey = figure.dataset.start;
  let isRendering = false;

  // Returns the controls in order. A group of radio buttons shares a name, and counts as one control.
  function findControls() {
    const inputs = [...form.querySelectorAll("input")];
    const names = new Set(inputs.map((input) => input.name));
    return [...names].map((name) => form.elements[name]);
  }

  // Returns the state that the controls are set to.
  function readControls() {
    return controls.map((control) => Number(control.type === "checkbox" ? control.checked : control.value));
  }

  // Tells whether the build drew this state.
  function stateExists(state) {
    return Object.hasOwn(templatesByState, state.join("."));
  }

  // Sets a slider's range, its label and its Back and Next buttons. They depend on how many steps the example has.
  function updateSlider(slider, index, state) {
    const labels = slider.dataset.values.split(",");
    slider.max = labels.findLastIndex((_, step) => stateExists(state.with(index, step)));

    const label = labels[state[index]];
    slider.ariaValueText = label;
    slider.parentNode.querySelector("[data-value]").textContent = label;

    for (const button of slider.parentNode.querySelectorAll("button")) {
      const targetStep = state[index] + Number(button.dataset.by);
      button.ariaDisabled = !stateExists(state.with(index, targetStep));
    }
  }

  // Sets every control to its value in the state.
  function updateControls(state) {
    for (const [index, control] of controls.entries()) {
      if (control.type === "range") {
        updateSlider(control, index, state);
      }
      if (control.type === "checkbox") {
        control.checked = state[index];
      } else {
        control.value = state[index];
      }
    }
  }

  // Fills the panes for the state. A pane whose content is the same is left alone, so that its open folds stay open.
  function updatePanes(state) {
    const newTemplates = templatesByState[state.join(".")];
    for (const [paneIndex, templateIndex] of newTemplates.entries()) {
      if (templateIndex !== currentTemplates[paneIndex]) {
        const content = templates[templateIndex].content.cloneNode(true);
        panes[paneIndex].replaceChildren(content);
      }
    }
    currentTemplates = newTemplates;
    addCopyButtons(figure);
  }

  // Has Python draw the current state. While it works, the reader may move on. The states in between are skipped.
  async function renderPanes() {
    if (isRendering) {
      return;
    }
    isRendering = true;
    while (figure.isConnected && renderedKey !== figure.dataset.state) {
      figure.ariaBusy = true;
      const key = figure.dataset.state;
      const htmlByName = await renderState(currentState);
      if (htmlByName === null) {
        break;
      }
      for (const pane of panes) {
        pane.innerHTML = htmlByName[pane.dataset.pane] ?? "";
      }
      addCopyButtons(figure);
      renderedKey = key;
      exercises.saveResults();
    }
    // If Python failed, the panes still show another state than the controls do.
    figure.ariaBusy = renderedKey !== figure.dataset.state;
    isRendering = false;
  }

  // Shows a state. If its step is past the end of its example, shows the example's last step.
  function showState(state) {
    while (!stateExists(state)) {
      state[stepIndex] -= 1;
    }
    updateControls(state);
    currentState = state;
    figure.dataset.state = state.join(".");
    if (renderState) {
      renderPanes();
    } else {
      updatePanes(state);
    }
  }

  // Writes the figure's state into the page's address, without adding an entry to the browser's history.
  function saveToAddress() {
    const states = statesInAddress();
    // A link scrolls to the figure that it names last, so move this one to the end.
    states.delete(figure.id);
    states.set(figure.id, readControls().join("."));
    history.replaceState(null, "", `#${states}`);
  }

  // Shows the state that the page's address holds for this figure, or else the figure's first state.
  function restoreFromAddress() {
    let key = shareButton ? statesInAddress().get(figure.id) : null;
    if (!Object.hasOwn(templatesByState, key)) {
      key = figure.dataset.start;
    }
    delete figure.dataset.moved;
    showState(key.split(".").map(Number));
  }

  // Shows the state that the reader has just chosen.
  function handleInput() {
    const state = readControls();
    const isSameExample = state.every((value, index) => index === stepIndex || value === currentState[index]);
    if (!isSameExample && "restarts" in figure.dataset) {
      state[stepIndex] = 0;
    }

    // side_by_side.css animates only a single step forward.
    const isNextStep = controls[stepIndex].type === "range" && state[stepIndex] === currentState[stepIndex] + 1;
    if (isSameExample && isNextStep) {
      figure.dataset.moved = "forward";
    } else {
      delete figure.dataset.moved;
    }

    showState(state);
    // A pane may hold an exercise's goals, which this state may meet.
    exercises.saveResults();
    if (shareButton) {
      saveToAddress();
    }
  }

  form.oninput = handleInput;
  form.onsubmit = (event) => event.preventDefault();
  for (const button of form.querySelectorAll("[data-by]")) {
    button.onclick = () => {
      const slider = button.parentNode.querySelector("input");
      slider.stepUp(Number(button.dataset.by));
      handleInput();
    };
  }

  // A figure of the reader's own file or code has no share button, because a link could not bring that back.
  if (shareButton) {
    shareButton.onclick = () => {
      saveToAddress();
      copyToClipboard(shareButton, location.href);
    };
    addEventListener("hashchange", () => {
      // A link to a section of the page says nothing about the figures, so they stay as they are.
      const isLinkToSection = location.hash.length > 1 && !location.hash.includes("=");
      if (!isLinkToSection) {
        restoreFromAddress();
      }
    });
  }
  restoreFromAddress();
}
