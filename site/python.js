// Runs this project's Python library in a web worker, on Pyodide. Other scripts use the object `python`, at the end.
//
// A page that is opened from disk may not fetch a file, but it may load a script. So Python arrives as two gzipped
// archives, cut into chunks, with one base64 chunk in each script. publish/browser_python/ makes them.
"use strict";

// The code of the worker. The page sends this function's text to the worker, so it cannot use any name from outside.
//
// The first message to the worker holds the two archives. Each later one holds a task for `respond` in
// ptc_lab/user_input/page_api.py. Every message gets a reply, which has the key `failure` if something went wrong.
function pythonWorker() {
  const NEWLINE_BYTE = 10;
  // The imports create many objects that live for ever. They are faster if the garbage collector ignores those.
  // The value of the last line is what `runPython` returns.
  const STARTUP_CODE = `
    import gc
    gc.disable()
    from ptc_lab.user_input.page_api import respond
    gc.freeze()
    gc.enable()
    lambda task, files: respond(task, [(file.name, file.bytes.to_bytes()) for file in files])
  `;

  const reply = postMessage.bind(self);
  const decoder = new TextDecoder();
  // The Python function that runs a task, once Python has started.
  let respond;

  // Tells the page about an error. Of a Python traceback, it sends only the last line that names an exception.
  function replyWithFailure(error) {
    const text = String(error);
    const exceptionLines = text.match(/^\w+Error\b.*/gm);
    reply({ failure: exceptionLines?.at(-1) ?? text });
  }

  // Returns the bytes that a base64 string encodes.
  function decodeBase64(base64) {
    const characters = atob(base64);
    const bytes = new Uint8Array(characters.length);
    for (let index = 0; index < characters.length; index++) {
      bytes[index] = characters.charCodeAt(index);
    }
    return bytes;
  }

  // Returns a Response that streams an archive's bytes. It empties `chunks` as it goes, to free their memory.
  function decompress(chunks, contentType = "") {
    const compressed = new ReadableStream({
      // Gives the stream its next chunk, or ends it.
      pull(controller) {
        if (chunks.length > 0) {
          controller.enqueue(decodeBase64(chunks.shift()));
        } else {
          controller.close();
        }
      },
    });
    const body = compressed.pipeThrough(new DecompressionStream("gzip"));
    return new Response(body, { headers: { "content-type": contentType } });
  }

  // Returns the files of the library archive, as a Map from name to bytes.
  // The archive's first line is a JSON list of [name, size] pairs. The files' bytes follow, in that order.
  async function unpackLibrary(chunks) {
    const archive = new Uint8Array(await decompress(chunks).arrayBuffer());
    let offset = archive.indexOf(NEWLINE_BYTE) + 1;
    const namesAndSizes = JSON.parse(decoder.decode(archive.subarray(0, offset)));

    const files = new Map();
    for (const [name, size] of namesAndSizes) {
      files.set(name, archive.subarray(offset, offset + size));
      offset += size;
    }
    return files;
  }

  // Imports a JavaScript module from its bytes.
  function importModule(bytes) {
    const source = decoder.decode(bytes);
    return import(`data:text/javascript,${encodeURIComponent(source)}`);
  }

  // Makes Pyodide's loader find its files in memory. With `fetch` replaced, it sends no request to the network.
  function serveFromMemory(files, compilingEngine) {
    self.fetch = async (url) => {
      const name = String(url).split("/").at(-1);
      return new Response(files.get(name) ?? "");
    };
    WebAssembly.instantiateStreaming = async (_response, imports) => {
      const module = await compilingEngine;
      const instance = await WebAssembly.instantiate(module, imports).catch(replyWithFailure);
      return { module, instance };
    };
  }

  // Writes the packages into Pyodide's file system. They are the files whose names are absolute paths.
  function installPackages(pyodide, files) {
    for (const [path, bytes] of files) {
      if (path.startsWith("/")) {
        const folder = path.slice(0, path.lastIndexOf("/"));
        // Jinja refuses its cache folder unless only the owner may use it.
        pyodide.FS.mkdirTree(folder, 0o700);
        pyodide.FS.writeFile(path, bytes, { canOwn: true });
      }
    }
  }

  // Starts Python, and returns the function that runs a task.
  async function startPython([engineChunks, libraryChunks]) {
    // The browser compiles the engine while the library is unpacked.
    const compilingEngine = WebAssembly.compileStreaming(decompress(engineChunks, "application/wasm"));
    compilingEngine.catch(replyWithFailure);
    const files = await unpackLibrary(libraryChunks);
    const [loaderModule, engineModule] = await Promise.all([
      importModule(files.get("pyodide.mjs")),
      importModule(files.get("pyodide.asm.mjs")),
    ]);

    serveFromMemory(files, compilingEngine);
    const pyodide = await loaderModule.loadPyodide({
      indexURL: "file:///",
      createPyodideModule: engineModule.default,
      lockFileContents: decoder.decode(files.get("pyodide-lock.json")),
      env: { PYDANTIC_DISABLE_PLUGINS: "1" },
    });
    installPackages(pyodide, files);
    return pyodide.runPython(STARTUP_CODE);
  }

  onmessage = async ({ data }) => {
    try {
      if (respond) {
        const resultJson = respond(data.task, data.files);
        reply(JSON.parse(resultJson));
      } else {
        respond = await startPython(data);
        reply({});
      }
    } catch (error) {
      replyWithFailure(error);
    }
  };
}

// The page's side: it downloads the archives, starts the worker and sends it tasks.
const python = (() => {
  // `archives` has a list of script names for each archive. `megabytes` is the size of the whole download.
  const { archives, megabytes } = JSON.parse(document.currentScript.dataset.runtime);

  // The chunks of each archive. They are kept, so that a new worker can start without another download.
  let downloadedArchives = null;
  let worker = null;
  // A promise that resolves when the worker is ready, or null if no worker is starting or running.
  let workerReady = null;

  // Loads one script, and resolves to the chunk that it leaves on its own <script> element.
  function downloadChunk(scriptName) {
    return new Promise((resolve, reject) => {
      const script = element("script");

      // Settles the promise. A damaged script can load without an error, so only the chunk shows success.
      function finish() {
        script.remove();
        if (script.bytes) {
          resolve(script.bytes);
        } else {
          reject(new Error(`${scriptName} could not be downloaded`));
        }
      }

      script.src = scriptName;
      script.onload = finish;
      script.onerror = finish;
      document.head.append(script);
    });
  }

  // Downloads all chunks at the same time, and resolves to a list of chunks for each archive.
  function downloadArchives(onProgress) {
    const chunkCount = archives.flat().length;
    let arrivedCount = 0;

    // Downloads one chunk, and reports the progress.
    async function downloadAndCount(scriptName) {
      const chunk = await downloadChunk(scriptName);
      arrivedCount += 1;
      onProgress(arrivedCount / chunkCount);
      return chunk;
    }

    const downloads = archives.map((scriptNames) => Promise.all(scriptNames.map(downloadAndCount)));
    return Promise.all(downloads);
  }

  // Sends the worker a message, and resolves to its reply. Any failure ends the worker, and `load` starts a new one.
  function sendToWorker(message, { transfer = [], timeoutSeconds } = {}) {
    return new Promise((resolve, reject) => {
      let timer;

      // Ends the worker, which is the only way to stop an endless loop in it.
      function fail(error) {
        clearTimeout(timer);
        worker.terminate();
        workerReady = null;
        reject(error);
      }

      if (timeoutSeconds) {
        timer = setTimeout(() => fail(new DOMException("", "TimeoutError")), timeoutSeconds * 1000);
      }
      worker.onmessage = ({ data }) => {
        if ("failure" in data) {
          fail(new Error(data.failure));
        } else {
          clearTimeout(timer);
          resolve(data);
        }
      };
      worker.onerror = (event) => {
        event.preventDefault();
        fail(new Error(event.message || "the browser refused to start a worker"));
      };
      worker.postMessage(message, transfer);
    });
  }

  // Downloads Python unless that is done already, and starts it in a new worker.
  async function startWorker(onProgress) {
    if (downloadedArchives) {
      onProgress(1);
    } else {
      onProgress(0);
      downloadedArchives = await downloadArchives(onProgress);
    }
    // A page that is opened from disk may not start a worker from a file, so the code goes in a data: URL.
    const source = `(${pythonWorker})()`;
    worker = new Worker(`data:text/javascript,${encodeURIComponent(source)}`, { type: "module" });
    await sendToWorker(downloadedArchives);
  }

  // Resolves when Python is ready, starting it if needed. `onProgress` receives the share downloaded, from 0 to 1.
  function load(onProgress) {
    workerReady ??= startWorker(onProgress).catch((error) => {
      // A chunk may have been damaged, so the next attempt downloads them all again.
      workerReady = null;
      downloadedArchives = null;
      throw error;
    });
    return workerReady;
  }

  // Runs a task, and resolves to its result. Wait for `load` first, and run only one task at a time.
  // Each file is {name, bytes}. The bytes are moved to the worker, not copied, so the page cannot use them afterwards.
  function run(task, files, timeoutSeconds) {
    const transfer = files.map((file) => file.bytes.buffer);
    return sendToWorker({ task, files }, { transfer, timeoutSeconds });
  }

  return { megabytes, load, run };
})();
