// Scores the quiz. Progress is kept under "ptc-lab.quiz" as {picks: {question id: option id}, marked: [question id]}.
// After "Start again", and until the next score, `before` holds the progress that Undo brings back.
"use strict";
{
  const form = document.querySelector(".quiz");
  const questions = [...form.querySelectorAll(".question")];
  const tally = form.querySelector(".tally");
  const [mark, retry, again, restarted, undo] = ["mark", "retry", "again", "restarted", "undo"].map((name) =>
    form.querySelector(`[data-${name}]`));
  const idOf = (question) => question.dataset.question;
  const pickOf = (question) => question.querySelector("input:checked");
  const isMarked = (question) => question.classList.contains("marked");
  const isRight = (question) => Boolean(pickOf(question)?.closest(".right"));
  const stored = () => JSON.stringify(memory.get("quiz"));
  let before, seen;

  // One permutation for all: the build spread the right answers over the positions, and this keeps them spread.
  function shuffle(some) {
    const order = [0, 1, 2, 3].map((at) => [Math.random(), at]).sort((a, b) => a[0] - b[0]);
    for (const question of some) {
      const options = question.querySelector(".options");
      options.append(...order.map(([, at]) => options.children[at]));
    }
  }

  const progress = () => ({
    picks: Object.fromEntries(questions.filter(pickOf).map((each) => [idOf(each), pickOf(each).value])),
    marked: questions.filter(isMarked).map(idOf),
  });

  function show(saved) {
    const marked = Array.isArray(saved?.marked) ? saved.marked : [];
    for (const question of questions) {
      const inputs = question.querySelectorAll("input");
      for (const input of inputs) input.checked = input.value === saved?.picks?.[idOf(question)];
      question.classList.toggle("marked", Boolean(pickOf(question)) && marked.includes(idOf(question)));
      for (const input of inputs) input.disabled = isMarked(question) && !input.checked;
      question.querySelector(".problem").hidden = true;
    }
    const done = questions.every(isMarked), score = questions.filter(isRight).length;
    tally.textContent = done ? `${score} of ${questions.length} right.` : "";
    mark.hidden = done;
    again.hidden = !done;
    retry.hidden = !done || score === questions.length;
    before = saved?.before;
    restarted.hidden = !before;
  }

  function save(next) {
    memory.set("quiz", next);
    seen = stored();
    show(next);
  }

  // Shows what another tab has saved, and says whether there was anything. No tab writes over what it has not shown.
  function caughtUp() {
    if (seen === stored()) return false;
    seen = stored();
    show(JSON.parse(seen));
    return true;
  }

  function showScore() {
    tally.focus({ preventScroll: true });
    tally.scrollIntoView({ block: "center" });
  }

  const action = (act) => (event) => {
    event.preventDefault();
    if (!caughtUp()) act();
  };

  form.onchange = action(() => save({ ...progress(), before }));
  form.onsubmit = action(() => {
    const open = questions.find((question) => !pickOf(question));
    if (open) {
      const message = open.querySelector(".problem");
      message.hidden = false;
      open.querySelector("input").focus({ preventScroll: true });
      return message.scrollIntoView({ block: "center" });
    }
    save({ ...progress(), marked: questions.map(idOf) });
    showScore();
  });
  retry.onclick = action(() => {
    const misses = questions.filter((question) => !isRight(question));
    for (const question of misses) {
      question.classList.remove("marked");
      pickOf(question).checked = false;
    }
    shuffle(misses);
    save(progress());
    misses[0].querySelector("input").focus();
  });
  again.onclick = action(() => {
    shuffle(questions);
    save({ picks: {}, marked: [], before: progress() });
    questions[0].querySelector("input").focus({ preventScroll: true });
    restarted.scrollIntoView();
  });
  undo.onclick = action(() => (save(before), showScore()));

  form.autocomplete = "off"; // the saved progress fills the form, so the browser must not
  addEventListener("storage", caughtUp);
  addEventListener("pageshow", caughtUp);
  shuffle(questions);
  caughtUp();
}
