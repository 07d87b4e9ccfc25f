// Runs this project's Python library in a web worker, on Pyodide. Other scripts use the object `python`, at the end.
//
// A page that is opened from disk may not fetch a file, but it may load a script. So Python arrives as gzipped
// archives, cut into chunks, with one base64 chunk in each script. publish/browser_python/ makes them.
"use strict";

// Returns text as a file for `python.run`.
function textFile(name, text) {
  return { name, bytes: new TextEncoder().encode(text) };
}

// Returns the functions that drive the macro `status_line` of figures/cells.html. A screen reader reads its text aloud.
function statusLine(root) {
  const text = root.querySelector("[role=status]");
  const progressBar = root.querySelector("progress");
  return {
    // Shows a message, unless the line is busy with Python's loading.
    show(message) {
      if (progressBar.hidden) {
        text.textContent = message;
      }
    },
    // Shows the loading. `share` goes from 0 to 1. Without it, the bar shows activity and no percentage.
    showProgress(message, share) {
      text.textContent = message;
      progressBar.hidden = false;
      if (share === undefined) {
        progressBar.removeAttribute("value");
      } else {
        progressBar.value = share;
      }
    },
    endProgress() {
      text.textContent = "";
      progressBar.hidden = true;
    },
  };
}

const python = (() => {
  // For each of the archives "engine", "library" and "lessons": its `scripts`, and its size in `megabytes`.
  const archives = JSON.parse(document.currentScript.dataset.archives);
  const workerScript = document.currentScript.dataset.worker;
  const ARCHIVES_FOR_FILES = ["engine", "library"];

  // What each script has brought. It is kept, so that a new worker can start without another download.
  const payloads = new Map();
  let worker = null;
  let hasLessons = false;
  // Python does one thing at a time, so each job waits for this promise and then takes its place.
  let queue = Promise.resolve();

  // Returns the download size of some archives.
  function megabytesOf(names) {
    return names.reduce((sum, name) => sum + archives[name].megabytes, 0).toFixed(1);
  }

  // Loads a script, unless it has been loaded, and resolves to the text that it leaves on its own <script> element.
  async function loadText(scriptName) {
    if (!payloads.has(scriptName)) {
      const script = element("script");
      await new Promise((resolve) => {
        script.onload = resolve;
        script.onerror = resolve;
        script.src = scriptName;
        document.head.append(script);
      });
      script.remove();
      // A damaged script can load without an error, so only the payload shows success.
      if (!script.payload) {
        throw new Error(`${scriptName} could not be downloaded`);
      }
      payloads.set(scriptName, script.payload);
    }
    return payloads.get(scriptName);
  }

  // Starts to download some archives at the same time. Returns a promise of each one's chunks, by name.
  function download(names, onProgress) {
    const chunkCount = names.flatMap((name) => archives[name].scripts).length;
    let arrivedCount = 0;

    // Downloads one chunk, and reports the progress.
    async function downloadAndCount(scriptName) {
      const chunk = await loadText(scriptName);
      arrivedCount += 1;
      onProgress(arrivedCount / chunkCount);
      return chunk;
    }

    const downloads = {};
    for (const name of names) {
      downloads[name] = Promise.all(archives[name].scripts.map(downloadAndCount));
      // A failure is reported when its archive is awaited, which may be much later or never.
      downloads[name].catch(() => {});
    }
    return downloads;
  }

  // Ends the worker. The next job starts a new one.
  function endWorker() {
    worker?.terminate();
    worker = null;
    hasLessons = false;
  }

  // Sends the worker a message, and resolves to its reply. Any failure ends the worker.
  function sendToWorker(message, { transfer = [], seconds } = {}) {
    let timer;
    const reply = new Promise((resolve, reject) => {
      if (seconds) {
        timer = setTimeout(() => reject(new DOMException("", "TimeoutError")), seconds * 1000);
      }
      worker.onmessage = ({ data }) => ("failure" in data ? reject(new Error(data.failure)) : resolve(data));
      worker.onerror = (event) => {
        event.preventDefault();
        reject(new Error(event.message || "the browser refused to start a worker"));
      };
      worker.postMessage(message, transfer);
    });
    reply.catch(endWorker).finally(() => clearTimeout(timer));
    return reply;
  }

  // Downloads and starts whatever a job needs and the worker lacks.
  async function load({ needsLessons, status }) {
    const names = worker ? [] : [...ARCHIVES_FOR_FILES];
    if (needsLessons && !hasLessons) {
      names.push("lessons");
    }
    if (names.length === 0) {
      return;
    }

    let isLoading = true;
    // After one chunk has failed, others can still arrive. They must not bring the bar back.
    const showProgress = (share) => {
      if (isLoading && share < 1) {
        status.showProgress(`Loading Python from this site, ${megabytesOf(names)} MB…`, share);
      } else if (isLoading) {
        status.showProgress("Starting Python…");
      }
    };
    showProgress(0);
    try {
      const downloads = download(names, showProgress);
      if (!worker) {
        const [source, ...start] = await Promise.all([loadText(workerScript), downloads.engine, downloads.library]);
        // A page that is opened from disk may not start a worker from a file, so the code goes in a data: URL.
        worker = new Worker(`data:text/javascript,${encodeURIComponent(source)}`, { type: "module" });
        await sendToWorker({ start });
      }
      if (downloads.lessons) {
        await sendToWorker({ addLessons: await downloads.lessons });
        hasLessons = true;
      }
    } catch (error) {
      // A chunk may have been damaged, so the next attempt downloads them all again.
      payloads.clear();
      throw new DOMException(error.message, "LoadError");
    } finally {
      isLoading = false;
      status.endProgress();
    }
  }

  // Queues a task, and resolves to its result. `readFiles` resolves to the task's files, each as {name, bytes}. The
  // bytes are moved to the worker, not copied. If it resolves to null, the task is skipped and the result is null.
  //
  // `options.status` is the status line that shows the loading. `options.needsLessons` asks for the lessons' archive,
  // and `options.seconds` is a time limit.
  function run(task, readFiles, options) {
    const job = queue.then(async () => {
      await load(options);
      const files = await readFiles();
      if (files === null) {
        return null;
      }
      const transfer = files.map((file) => file.bytes.buffer);
      return sendToWorker({ task, files }, { transfer, seconds: options.seconds });
    });
    queue = job.catch(() => {});
    return job;
  }

  return { megabytesForFiles: megabytesOf(ARCHIVES_FOR_FILES), loadText, run };
})();
