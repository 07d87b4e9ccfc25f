// The form that takes the reader's response or transcripts: pasted, picked or dropped. It builds on user_input.js.
"use strict";

if (userInput.setup.task !== "exercise") {
  const TYPING_DELAY_MS = 300;
  const DOWNLOAD_URL_LIFETIME_MS = 60_000;

  const { root, setup, textFile } = userInput;
  const textarea = root.querySelector("textarea");
  const filePicker = root.querySelector("input");
  const saveButton = root.querySelector("[data-save]");

  // Lists the picked files, if there are several, with buttons to reorder them. file_order.css styles it.
  const fileList = element("ol");
  const fileOrder = element("div", "file-order", element("p", "aside", "Put the earliest file first."), fileList);
  fileOrder.hidden = true;
  filePicker.closest(".actions").after(fileOrder);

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

  // Splits a file's name, without its extension, into texts and numbers: "Run10b.json" gives "run", 10 and "b".
  function nameParts(file) {
    const stem = file.name.toLowerCase().replace(/\.[a-z]+$/, "");
    return stem.split(/([0-9]+)/).map((part, index) => (index % 2 === 1 ? Number(part) : part));
  }

  // Compares two files for `sort`, so that 9.json comes before 10.json. This matches `in_natural_order` in Python.
  function compareNaturally(first, second) {
    const firstParts = nameParts(first);
    const secondParts = nameParts(second);
    const sharedLength = Math.min(firstParts.length, secondParts.length);
    for (let index = 0; index < sharedLength; index++) {
      if (firstParts[index] !== secondParts[index]) {
        return firstParts[index] < secondParts[index] ? -1 : 1;
      }
    }
    if (firstParts.length !== secondParts.length) {
      return firstParts.length - secondParts.length;
    }
    return first.name < second.name ? -1 : 1;
  }

  // Returns a button that moves the file at `index` one row "up" or "down", and submits the files in their new order.
  function moveButton(files, index, direction) {
    const newIndex = direction === "up" ? index - 1 : index + 1;
    const canMove = newIndex >= 0 && newIndex < files.length;
    const button = element("button", direction, direction === "up" ? "↑" : "↓");
    button.type = "button";
    button.ariaLabel = `Move ${files[index].name} ${direction}`;
    // A button that is really disabled could not keep the focus when its file reaches the end of the list.
    button.ariaDisabled = !canMove;
    if (canMove) {
      button.onclick = () => {
        submitFiles(files.with(index, files[newIndex]).with(newIndex, files[index]));
        fileList.children[newIndex].querySelector(`.${direction}`).focus();
      };
    }
    return button;
  }

  // Lists the files in their order. With fewer than two, there is no order to show.
  function showFileOrder(files) {
    const rows = files.map((file, index) => {
      const name = element("span", "file", file.name);
      const row = element("div", "", name, moveButton(files, index, "up"), moveButton(files, index, "down"));
      return element("li", "", row);
    });
    fileList.replaceChildren(...rows);
    fileOrder.hidden = files.length < 2;
  }

  // Submits files in the given order, and shows that order.
  function submitFiles(files) {
    showFileOrder(files);
    submit(() => Promise.all(files.map(readFile)));
  }

  // Submits picked or dropped files, in the order of their names. A form for one file takes only the first.
  function takeFiles(chosenFiles) {
    let files = [...chosenFiles].sort(compareNaturally);
    if (!filePicker.multiple) {
      files = files.slice(0, 1);
    }
    if (files.length > 0) {
      submitFiles(files);
    }
  }

  // Submits the text in the box.
  function submitText() {
    showFileOrder([]);
    submit(() => [textFile("the pasted text", textarea.value)]);
  }

  // Submits the sample, and shows it in the box unless that would overwrite the reader's text.
  function submitSample() {
    if (!textarea.value.trim()) {
      textarea.value = setup.sample;
    }
    showFileOrder([]);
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
      showFileOrder([]);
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
      takeFiles(event.dataTransfer.files);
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
    takeFiles(filePicker.files);
    // Otherwise the browser would report no change when the reader edits a file and picks it again.
    filePicker.value = "";
  };

  // The whole window takes a drop. If a file missed the box, the browser would leave the page to show it.
  addEventListener("dragover", handleDrag);
  addEventListener("dragleave", handleDrag);
  addEventListener("drop", handleDrag);
}
