// Sends the reader's own input to Python, and shows the result. The HTML is in figures/own.html.
//
// This script holds what the two kinds of form share: loading Python, the queue of jobs, the status line and errors.
// user_input_files.js uses it for a response or a transcript, and user_input_exercise.js for the reader's code.
"use strict";

const userInput = (() => {
  const root = document.querySelector(".own");
  const resultArea = root.querySelector(".outcome");
  const statusLine = root.querySelector(".busy [role=status]");
  const progressBar = root.querySelector("progress");

  // The form's settings. `task` is "compare", "check" or "exercise".
  // A form for files also has `sample`, the text of an example, and `limit`, the largest size in bytes.
  // The exercise has `samples`, its test data, `seconds`, its time limit, and `endless`, the message for a timeout.
  const setup = JSON.parse(root.dataset.setup);

  // Python runs one job at a time, so each job waits for this promise and then takes its place.
  let queue = Promise.resolve();
  // Counts the changes to the input. A job is outdated if the count has gone up since it was submitted.
  let inputVersion = 0;
  let hasPreloaded = false;

  // Returns text as a file for `python.run`.
  function textFile(name, text) {
    return { name, bytes: new TextEncoder().encode(text) };
  }

  // Sets the status line, which a screen reader reads aloud.
  function showStatus(text) {
    statusLine.textContent = text;
  }

  // Greys out the result, to show that it belongs to earlier input.
  function markResultStale() {
    resultArea.classList.add("stale");
  }

  // Shows an error in place of the result. Each part is text or an element.
  function showError(...parts) {
    const message = element("p", "problem", ...parts);
    message.role = "alert";
    resultArea.replaceChildren(message);
    resultArea.classList.remove("stale");
    showStatus("");
  }

  // Shows why Python failed, followed by the terminal command that does the same job.
  function showPythonFailure(cause) {
    const sentence = cause.endsWith(".") ? cause : `${cause}.`;
    const commandHint = root.querySelector("[data-instead]").cloneNode(true);
    showError(`${sentence} `, commandHint);
  }

  // Shows why a job failed.
  function showJobError(error) {
    if (error.name === "TimeoutError") {
      showError(setup.endless);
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
    showStatus(result.status);
  }

  // Shows how much of Python has been downloaded, from 0 to 1.
  function showDownloadProgress(share) {
    progressBar.hidden = false;
    if (share < 1) {
      progressBar.value = share;
      showStatus(`Loading Python, ${python.megabytes} MB…`);
    } else {
      // With no value, the bar shows activity without a percentage.
      progressBar.removeAttribute("value");
      showStatus("Starting Python…");
    }
  }

  // Loads Python with a progress bar, and resolves to whether that worked. If it did not, the page says why.
  async function loadPython() {
    let isLoading = true;
    try {
      await python.load((share) => {
        // After one chunk has failed, others can still arrive. They must not bring the bar back.
        if (isLoading) {
          showDownloadProgress(share);
        }
      });
      if (!progressBar.hidden) {
        showStatus("");
      }
      return true;
    } catch (error) {
      showPythonFailure(`Python could not load: ${error.message}`);
      return false;
    } finally {
      isLoading = false;
      progressBar.hidden = true;
    }
  }

  // Queues a job. `readFiles` returns its files, or a promise of them. `onShown` is called with the result once that
  // is on the page. If the input changes first, the job is skipped or its result is dropped.
  function submit(readFiles, onShown) {
    inputVersion += 1;
    const jobVersion = inputVersion;
    const isOutdated = () => jobVersion !== inputVersion;
    markResultStale();

    queue = queue.then(async () => {
      if (isOutdated()) {
        return;
      }
      const isLoaded = await loadPython();
      if (!isLoaded || isOutdated()) {
        return;
      }
      showStatus("Working…");
      try {
        const files = await readFiles();
        const result = await python.run(setup.task, files, setup.seconds);
        if (!isOutdated()) {
          showResult(result);
          onShown(result);
        }
      } catch (error) {
        if (!isOutdated()) {
          showJobError(error);
        }
      }
    });
  }

  // Makes every submitted job outdated, and shows `status` unless the status line is busy with the download.
  function cancelJobs(status) {
    inputVersion += 1;
    if (progressBar.hidden) {
      showStatus(status);
    }
  }

  // Starts to load Python while the reader is still looking for their file. Only the first call does anything.
  function preload() {
    if (hasPreloaded) {
      return;
    }
    hasPreloaded = true;
    queue = queue.then(async () => {
      const isLoaded = await loadPython();
      if (!isLoaded || !setup.sample || inputVersion > 0) {
        return;
      }
      try {
        // A hidden run on the sample does the imports that the reader's first run would otherwise wait for.
        await python.run(setup.task, [textFile("", setup.sample)]);
      } catch {
        // If the problem lasts, the reader's own run will report it.
      }
    });
  }

  root.querySelector("[data-size]").textContent = python.megabytes;
  for (const control of root.querySelectorAll("textarea, button")) {
    control.addEventListener("focus", preload);
    control.addEventListener("click", preload);
  }

  return { root, setup, resultArea, textFile, markResultStale, submit, cancelJobs, preload };
})();
