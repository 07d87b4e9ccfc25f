// Sends the reader's own files to Python, and shows the result. The HTML is in figures/user_input.html.
// user_input_files.js takes the files from the reader.
"use strict";

const userInput = (() => {
  const root = document.querySelector(".own");
  const resultArea = root.querySelector(".outcome");
  const status = statusLine(root.querySelector(".busy"));

  // The form's settings: `task`, which is "compare" or "check", the text of a `sample`, and a size `limit` in bytes.
  const setup = JSON.parse(root.dataset.setup);

  // Counts the changes to the input. A job is outdated if the count has gone up since it was submitted.
  let inputVersion = 0;
  let hasPreloaded = false;

  // Shows an error in place of the result. Each part is text or an element.
  function showError(...parts) {
    resultArea.replaceChildren(alertElement(...parts));
    resultArea.classList.remove("stale");
    status.show("");
  }

  // Shows why Python failed, followed by the terminal command that does the same job.
  function showPythonFailure(cause) {
    const sentence = cause.endsWith(".") ? cause : `${cause}.`;
    const commandHint = root.querySelector("[data-instead]").cloneNode(true);
    showError(`${sentence} `, commandHint);
  }

  // Shows why a job failed.
  function showJobError(error) {
    if (error.name === "LoadError") {
      showPythonFailure(`Python could not load: ${error.message}`);
    } else if (error.name === "NotReadableError") {
      showError(error.message);
    } else {
      showPythonFailure(`Python stopped: ${error.message}`);
    }
  }

  // Shows the result of a job.
  function showResult(result) {
    // This HTML is safe, because Jinja has escaped everything in it that came from the reader.
    resultArea.innerHTML = result.html;
    resultArea.classList.remove("stale");
    for (const figure of resultArea.querySelectorAll(".explorable")) {
      setUpExplorable(figure);
    }
    // Links open in a new tab, because the Back button would not bring the reader's file back.
    for (const link of resultArea.querySelectorAll("a")) {
      link.target = "_blank";
    }
    status.show(result.status);
  }

  // Queues a job. `readFiles` returns its files, or a promise of them. `onShown` is called with the result once that
  // is on the page. If the input changes first, the job is skipped or its result is dropped.
  async function submit(readFiles, onShown) {
    inputVersion += 1;
    const jobVersion = inputVersion;
    const isOutdated = () => jobVersion !== inputVersion;
    resultArea.classList.add("stale");

    // Returns the files when the job's turn has come.
    function startJob() {
      if (isOutdated()) {
        return null;
      }
      status.show("Working…");
      return readFiles();
    }

    try {
      const result = await python.run(setup.task, startJob, { status });
      if (!isOutdated()) {
        showResult(result);
        onShown(result);
      }
    } catch (error) {
      if (!isOutdated()) {
        showJobError(error);
      }
    }
  }

  // Makes every submitted job outdated, and shows a message in the status line.
  function cancelJobs(message) {
    inputVersion += 1;
    status.show(message);
  }

  // Starts to load Python while the reader is still looking for their file. Only the first call does anything.
  function preload() {
    if (hasPreloaded) {
      return;
    }
    hasPreloaded = true;
    // A hidden run on the sample does the imports that the reader's first run would otherwise wait for.
    const readSample = () => (setup.sample && inputVersion === 0 ? [textFile("", setup.sample)] : null);
    python.run(setup.task, readSample, { status }).catch((error) => {
      if (error.name === "LoadError") {
        showJobError(error);
      }
    });
  }

  root.querySelector("[data-size]").textContent = python.megabytesForFiles;
  for (const control of root.querySelectorAll("textarea, button")) {
    control.addEventListener("focus", preload);
    control.addEventListener("click", preload);
  }

  return { root, setup, resultArea, textFile, submit, cancelJobs, preload };
})();
