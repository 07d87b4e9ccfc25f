// Scores the quiz. Progress is kept under "ptc-lab.quiz" as {picks: {question id: option id}, marked: [question id]}.
"use strict";
{
  const form = document.querySelector(".quiz");
  const questions = [...form.querySelectorAll(".question")];
  const [tally, mark, retry, again] = [".tally", "[data-mark]", "[data-retry]", "[data-again]"].map((each) =>
    form.querySelector(each));
  const idOf = (question) => question.dataset.question;
  const pickOf = (question) => question.querySelector("input:checked");
  const isMarked = (question) => question.classList.contains("marked");
  const isRight = (question) => Boolean(pickOf(question)?.closest(".right"));

  // One permutation for all: the build spread the right answers over the positions, and this keeps them spread.
  function shuffle(some) {
    const order = [0, 1, 2, 3].map((at) => [Math.random(), at]).sort((a, b) => a[0] - b[0]);
    for (const question of some) {
      const options = question.querySelector(".options");
      options.append(...order.map(([, at]) => options.children[at]));
    }
  }

  function update() {
    for (const question of questions)
      for (const input of question.querySelectorAll("input")) input.disabled = isMarked(question) && !input.checked;
    const done = questions.every(isMarked), score = questions.filter(isRight).length;
    tally.textContent = done ? `${score} of ${questions.length} right.` : "";
    mark.hidden = done;
    again.hidden = !done;
    retry.hidden = !done || score === questions.length;
    const picks = Object.fromEntries(questions.filter(pickOf).map((each) => [idOf(each), pickOf(each).value]));
    memory.set("quiz", { picks, marked: questions.filter(isMarked).map(idOf) });
  }

  function reopen(some) {
    for (const question of some) {
      question.classList.remove("marked");
      pickOf(question).checked = false;
    }
    shuffle(some);
    update();
    some[0].querySelector("input").focus();
  }

  form.onchange = update;
  form.onsubmit = (event) => {
    event.preventDefault();
    const open = questions.findIndex((question) => !pickOf(question));
    if (open >= 0) {
      tally.textContent = `Question ${open + 1} has no answer yet.`;
      return questions[open].querySelector("input").focus();
    }
    questions.forEach((question) => question.classList.add("marked"));
    update();
    tally.focus();
  };
  retry.onclick = () => reopen(questions.filter((question) => !isRight(question)));
  again.onclick = () => reopen(questions);

  const saved = memory.get("quiz");
  shuffle(questions);
  for (const question of questions) {
    form.elements[idOf(question)].value = saved?.picks?.[idOf(question)] ?? "";
    question.classList.toggle("marked", Boolean(pickOf(question) && saved.marked?.includes(idOf(question))));
  }
  update();
}
