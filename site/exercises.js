// Remembers which exercises the reader has done, and ticks their lessons in the table of contents.
//
// An exercise is a list of goals with a name in `data-exercise`. The names of those done are saved under
// "ptc-lab.done". The playground's goals are met one run at a time, so their ids are saved too, under "ptc-lab.goals".
"use strict";

const exercises = (() => {
  // Returns the saved list under a key.
  function savedList(key) {
    return [memory.get(key) ?? []].flat();
  }

  // Adds an entry to the saved list under a key. It reads the list first, since another tab may have added to it.
  function addToList(key, entry) {
    memory.set(key, [...new Set([...savedList(key), entry])]);
  }

  // Ticks each goal that an earlier run has met, and each lesson whose exercises are all done.
  function showSaved() {
    for (const goal of document.querySelectorAll("[data-goal]")) {
      if (savedList("goals").includes(goal.dataset.goal)) {
        goal.classList.add("met");
        goal.querySelector(".unseen").textContent = ": done";
        goal.querySelector(".miss")?.remove();
      }
    }
    for (const label of document.querySelectorAll("[data-exercises]")) {
      const names = label.dataset.exercises.split(" ");
      const doneCount = names.filter((name) => savedList("done").includes(name)).length;
      label.hidden = doneCount === 0;
      label.textContent = doneCount === names.length ? "✓ Done" : `${doneCount} of ${names.length} done`;
    }
  }

  // Notes that an exercise is done.
  function markDone(name) {
    addToList("done", name);
    showSaved();
  }

  // Notes each exercise on the page whose goals are all met.
  function markCompleteLists() {
    for (const list of document.querySelectorAll("[data-exercise]")) {
      if (!list.querySelector(":scope > li:not(.met)")) {
        markDone(list.dataset.exercise);
      }
    }
  }

  // Saves what the reader's latest run has achieved.
  function saveResults() {
    for (const goal of document.querySelectorAll(".met[data-goal]")) {
      addToList("goals", goal.dataset.goal);
    }
    showSaved();
    markCompleteLists();
  }

  addEventListener("storage", showSaved);
  addEventListener("pageshow", showSaved);
  showSaved();
  if (document.querySelector(".met[data-goal]")) {
    markCompleteLists(); // an older version of the site saved the playground's goals, but not the exercise
  }
  return { markDone, saveResults };
})();
