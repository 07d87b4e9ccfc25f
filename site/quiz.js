// Scores the quiz, and saves the reader's progress. The HTML is in figures/quiz.html.
//
// The progress is saved under "ptc-lab.quiz", with these keys:
//   picks   The id of the chosen option, by question id.
//   marked  The ids of the questions that have been checked, and so show whether they are right.
//   before  After "Start again", and until the next score: the progress that Undo brings back.
"use strict";
{
  const OPTIONS_PER_QUESTION = 4;

  const form = document.querySelector(".quiz");
  const questions = [...form.querySelectorAll(".question")];
  const scoreLine = form.querySelector(".tally");
  const checkButton = form.querySelector("[data-mark]");
  const retryButton = form.querySelector("[data-retry]");
  const startAgainButton = form.querySelector("[data-again]");
  const undoNotice = form.querySelector("[data-restarted]");
  const undoButton = form.querySelector("[data-undo]");

  let progressForUndo;
  // What the storage held, as JSON, when this tab last read or wrote it.
  let lastSeenJson;
  // Whether the latest single click, or the first click of a double click, was on one of the quiz's buttons.
  let wasButtonClicked = false;

  // Returns the id under which a question is saved.
  function questionId(question) {
    return question.dataset.question;
  }

  // Returns the radio button that the reader has chosen, or null.
  function chosenInput(question) {
    return question.querySelector("input:checked");
  }

  // Tells whether the question has been checked.
  function isMarked(question) {
    return question.classList.contains("marked");
  }

  // Tells whether the reader has chosen the right option.
  function isRight(question) {
    return Boolean(chosenInput(question)?.closest(".right"));
  }

  // Returns the numbers from 0 to `length` - 1, in a random order.
  function randomOrder(length) {
    const order = [];
    for (let number = 0; number < length; number++) {
      const index = Math.floor(Math.random() * (number + 1));
      order.splice(index, 0, number);
    }
    return order;
  }

  // Shuffles the options of some questions, all in the same way.
  // The build spreads the right answers evenly over the positions, and one shared order keeps them spread.
  function shuffleOptions(questionsToShuffle) {
    const order = randomOrder(OPTIONS_PER_QUESTION);
    for (const question of questionsToShuffle) {
      const options = question.querySelector(".options");
      const shuffled = order.map((index) => options.children[index]);
      options.append(...shuffled);
    }
  }

  // Returns the progress that the form shows.
  function readProgress() {
    const picks = {};
    for (const question of questions) {
      const input = chosenInput(question);
      if (input) {
        picks[questionId(question)] = input.value;
      }
    }
    const marked = questions.filter(isMarked).map(questionId);
    return { picks, marked };
  }

  // Shows one question with its chosen option, if it has one. Once it is checked, the other options are disabled.
  function showQuestion(question, chosenId, wasChecked) {
    const inputs = question.querySelectorAll("input");
    for (const input of inputs) {
      input.checked = input.value === chosenId;
    }
    const isLocked = wasChecked && chosenInput(question) !== null;
    question.classList.toggle("marked", isLocked);
    for (const input of inputs) {
      input.disabled = isLocked && !input.checked;
    }
    question.querySelector(".problem").hidden = true;
  }

  // Shows progress in the form. It may come from damaged storage, so it can have any shape.
  function showProgress(progress) {
    const markedIds = Array.isArray(progress?.marked) ? progress.marked : [];
    for (const question of questions) {
      const id = questionId(question);
      showQuestion(question, progress?.picks?.[id], markedIds.includes(id));
    }

    const isFinished = questions.every(isMarked);
    const score = questions.filter(isRight).length;
    scoreLine.textContent = isFinished ? `${score} of ${questions.length} right.` : "";
    checkButton.hidden = isFinished;
    startAgainButton.hidden = !isFinished;
    retryButton.hidden = !isFinished || score === questions.length;
    if (isFinished && score === questions.length && typeof exercises !== "undefined") {
      exercises.markDone("quiz");
    }

    progressForUndo = progress?.before;
    undoNotice.hidden = !progressForUndo;
  }

  // Returns the saved progress as JSON, which is easy to compare.
  function savedJson() {
    return JSON.stringify(memory.get("quiz"));
  }

  // Saves progress, and shows it.
  function saveProgress(progress) {
    memory.set("quiz", progress);
    lastSeenJson = savedJson();
    showProgress(progress);
  }

  // Shows the saved progress if this tab has not seen it yet, as when another tab saved it. Returns whether it did.
  function loadNewProgress() {
    const json = savedJson();
    if (json === lastSeenJson) {
      return false;
    }
    lastSeenJson = json;
    showProgress(JSON.parse(json));
    return true;
  }

  // Returns an event handler that runs `action`. If another tab has saved newer progress, the handler shows that
  // instead, so that a tab never overwrites progress that it has not shown.
  function unlessOutdated(action) {
    return (event) => {
      event.preventDefault();
      const wasOutdated = loadNewProgress();
      if (!wasOutdated) {
        action();
      }
    };
  }

  // Ignores the second click of a double click on a button. The first click has changed the page, so the second would
  // land on something else, such as "Retry the misses" or an option. `detail` counts the clicks in a row.
  function ignoreRepeatedClick(event) {
    if (event.detail <= 1) {
      wasButtonClicked = event.target.closest(".quiz button") !== null;
    } else if (wasButtonClicked) {
      event.preventDefault();
      event.stopPropagation();
    }
  }

  // Moves the focus and the view to the score.
  function goToScore() {
    scoreLine.focus({ preventScroll: true });
    scoreLine.scrollIntoView({ block: "center" });
  }

  // Saves the option that the reader has just chosen.
  function saveChoice() {
    saveProgress({ ...readProgress(), before: progressForUndo });
  }

  // Checks all the answers and shows the score. If a question has no answer yet, points to it instead.
  function checkAnswers() {
    const unanswered = questions.find((question) => !chosenInput(question));
    if (unanswered) {
      const message = unanswered.querySelector(".problem");
      message.hidden = false;
      unanswered.querySelector("input").focus({ preventScroll: true });
      message.scrollIntoView({ block: "center" });
      return;
    }
    saveProgress({ ...readProgress(), marked: questions.map(questionId) });
    goToScore();
  }

  // Clears the wrong answers, so that the reader can try those questions again.
  function retryWrongAnswers() {
    const missedQuestions = questions.filter((question) => !isRight(question));
    for (const question of missedQuestions) {
      question.classList.remove("marked");
      chosenInput(question).checked = false;
    }
    shuffleOptions(missedQuestions);
    saveProgress(readProgress());
    missedQuestions[0].querySelector("input").focus();
  }

  // Clears every answer, and keeps the old ones for Undo.
  function startAgain() {
    shuffleOptions(questions);
    saveProgress({ picks: {}, marked: [], before: readProgress() });
    questions[0].querySelector("input").focus({ preventScroll: true });
    undoNotice.scrollIntoView();
  }

  // Brings back the answers that "Start again" cleared.
  function undoStartAgain() {
    saveProgress(progressForUndo);
    goToScore();
  }

  form.onchange = unlessOutdated(saveChoice);
  form.onsubmit = unlessOutdated(checkAnswers);
  retryButton.onclick = unlessOutdated(retryWrongAnswers);
  startAgainButton.onclick = unlessOutdated(startAgain);
  undoButton.onclick = unlessOutdated(undoStartAgain);
  // A repeated mousedown would move the focus and select text.
  addEventListener("mousedown", ignoreRepeatedClick, { capture: true });
  addEventListener("click", ignoreRepeatedClick, { capture: true });
  addEventListener("storage", loadNewProgress);
  addEventListener("pageshow", loadNewProgress);

  // The saved progress fills the form after a reload, so the browser must not.
  form.autocomplete = "off";
  shuffleOptions(questions);
  loadNewProgress();
}
