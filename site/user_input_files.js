// The form that takes the reader's response or transcripts: pasted, picked or dropped. It builds on user_input.js.
"use strict";

if (userInput.setup.task !== "exercise") {
  const TYPING_DELAY_MS = 300;
  const DOWNLOAD_URL_LIFETIME_MS = 60_000;

  const { root, setup, textFile } = userInput;
  const textarea = root.querySelector("textarea");
  const filePicker = root.querySelector("input");
  const saveButton = root.querySelector("[data-save]");

  let typingTimer;
  // The HTML that "Save the report" downloads. Only the task "check" makes a report.
  let report;

  // Submits a job, and offers to save its report if it has one.
  function submit(readFiles) {
    clearTimeout(typingTimer);
    saveButton.hidden = true;
    userInput.submit(readFiles, (result) => {
      report = result.report;
      saveButton.hidden = !report;
    });
  }

  // Reads a File for `python.run`. One byte more than the limit is enough for Python to say that it is too large.
  async function readFile(file) {
    try {
      const buffer = await file.slice(0, setup.limit + 1).arrayBuffer();
      return { name: file.name, bytes: new Uint8Array(buffer) };
    } catch {
      const message = `${file.name}: the browser cannot read this. If it is a folder, pick the files in it`;
      throw new DOMException(message, "NotReadableError");
    }
  }

  // Submits picked or dropped files, in the order of their names. A form for one file takes only the first.
  function submitFiles(fileList) {
    let files = [...fileList];
    files.sort((first, second) => (first.name < second.name ? -1 : 1));
    if (!filePicker.multiple) {
      files = files.slice(0, 1);
    }
    if (files.length > 0) {
      submit(() => Promise.all(files.map(readFile)));
    }
  }

  // Submits the text in the box.
  function submitText() {
    submit(() => [textFile("the pasted text", textarea.value)]);
  }

  // Submits the sample, and shows it in the box unless that would overwrite the reader's text.
  function submitSample() {
    if (!textarea.value.trim()) {
      textarea.value = setup.sample;
    }
    submit(() => [textFile("the sample, made by the stand-in", setup.sample)]);
  }

  // Submits pasted text at once, and typed text when the typing stops. An empty box clears the result.
  function handleTextInput(event) {
    clearTimeout(typingTimer);
    if (textarea.value.trim()) {
      const delay = event.inputType === "insertFromPaste" ? 0 : TYPING_DELAY_MS;
      typingTimer = setTimeout(submitText, delay);
    } else {
      userInput.cancelJobs("");
      userInput.resultArea.replaceChildren();
      saveButton.hidden = true;
    }
  }

  // Highlights the box while files are dragged over the page, and submits them when they are dropped.
  function handleDrag(event) {
    if (!event.dataTransfer.types.includes("Files")) {
      return;
    }
    event.preventDefault();
    root.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") {
      submitFiles(event.dataTransfer.files);
      root.querySelector(".drop").scrollIntoView({ block: "nearest" });
    } else {
      userInput.preload();
    }
  }

  // Downloads the report as an HTML file.
  function saveReport() {
    const url = URL.createObjectURL(new Blob([report], { type: "text/html" }));
    const link = element("a");
    link.href = url;
    link.download = "ptc-lab-report.html";
    link.click();
    setTimeout(() => URL.revokeObjectURL(url), DOWNLOAD_URL_LIFETIME_MS);
  }

  textarea.oninput = handleTextInput;
  saveButton.onclick = saveReport;
  root.querySelector("[data-sample]").onclick = submitSample;
  root.querySelector("[data-pick]").onclick = () => filePicker.click();
  filePicker.onchange = () => {
    submitFiles(filePicker.files);
    // Otherwise the browser would report no change when the reader edits a file and picks it again.
    filePicker.value = "";
  };

  // The whole window takes a drop. If a file missed the box, the browser would leave the page to show it.
  addEventListener("dragover", handleDrag);
  addEventListener("dragleave", handleDrag);
  addEventListener("drop", handleDrag);
}
