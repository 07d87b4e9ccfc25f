// The web worker in which Python runs. python.js starts it.
"use strict";

// The code of the worker. It runs apart from the page, so it cannot use any name from the other scripts.
//
// A message has one of three keys. `start` holds the archives that Python needs to start, and `addLessons` the archive
// that a lesson's cells need as well. `task` names a task, for ptc_lab/user_input/page_api.py or, if it is "lesson", for
// ptc_lab/page/tasks.py. Every message gets a reply, which has the key `failure` if something went wrong.
function pythonWorker() {
  const NEWLINE_BYTE = 10;
  // The imports create many objects that live for ever. They are faster if the garbage collector ignores those.
  // The value of the last line is what `runPython` returns.
  const withoutCollector = (imports, result) => `import gc\ngc.disable()\n${imports}\ngc.freeze()\ngc.enable()\n${result}`;
  const FILES_AS_PYTHON = "[(file.name, file.bytes.to_bytes()) for file in files]";
  const START_CODE = withoutCollector(
    "from ptc_lab.user_input.page_api import respond",
    `lambda task, files: respond(task, ${FILES_AS_PYTHON})`,
  );
  const START_LESSONS_CODE = withoutCollector(
    "import importlib\nimportlib.invalidate_caches()\nfrom ptc_lab.page.start import start\nrespond_to_lesson = start()",
    `lambda files: respond_to_lesson(${FILES_AS_PYTHON})`,
  );
  const SIGINT = 2;
  // A browser gives WebAssembly only a small stack, so QuickJS must refuse deep recursion before that runs out.
  const QUICKJS_STACK_BYTES = 200_000;

  const reply = postMessage.bind(self);
  const decoder = new TextDecoder();
  let pyodide;
  // The Python functions that run a task.
  let respond;
  let respondToLesson;
  // The JavaScript engine for the lessons' programs.
  let quickJs;
  let mustReplaceQuickJs = true;
  let createQuickJs;
  // What each program reports from the time that one has broken the engine until the task ends.
  let brokenEngineReport = "";
  // When each running alarm is due. The reader's code may itself call `attempt`, which starts another.
  const alarmDeadlines = [];

  // Tells the page about an error. Of a Python traceback, it sends only the last line that names an exception.
  function replyWithFailure(error) {
    const text = String(error);
    // The whole traceback goes to the browser's console, for a bug report.
    console.error(text);
    const exceptionLines = text.match(/^[\w.]+Error\b.*/gm);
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

  // Returns the files of an archive, as a Map from name to bytes.
  // The archive's first line is a JSON list of [name, size] pairs. The files' bytes follow, in that order.
  async function unpackFiles(chunks) {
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
  function installPackages(files) {
    const folders = new Set();
    for (const [path, bytes] of files) {
      if (path.startsWith("/")) {
        const folder = path.slice(0, path.lastIndexOf("/"));
        // Jinja refuses its cache folder unless only the owner may use it.
        if (!folders.has(folder)) {
          pyodide.FS.mkdirTree(folder, 0o700);
          folders.add(folder);
        }
        pyodide.FS.writeFile(path, bytes, { canOwn: true });
      }
    }
  }

  // Starts Python, and returns the function that runs a task.
  async function startPython([engineChunks, libraryChunks]) {
    // The browser compiles the engine while the library is unpacked.
    const compilingEngine = WebAssembly.compileStreaming(decompress(engineChunks, "application/wasm"));
    compilingEngine.catch(replyWithFailure);
    const files = await unpackFiles(libraryChunks);
    const [loaderModule, engineModule] = await Promise.all([
      importModule(files.get("pyodide.mjs")),
      importModule(files.get("pyodide.asm.mjs")),
    ]);

    serveFromMemory(files, compilingEngine);
    pyodide = await loaderModule.loadPyodide({
      indexURL: "file:///",
      createPyodideModule: engineModule.default,
      lockFileContents: decoder.decode(files.get("pyodide-lock.json")),
      env: { PYDANTIC_DISABLE_PLUGINS: "1" },
    });
    installPackages(files);
    return pyodide.runPython(START_CODE);
  }

  // Runs a CommonJS module from its bytes, and returns its exports. `dependency` is all that it can require.
  function runCommonJs(bytes, dependency) {
    const module = { exports: {} };
    new Function("module", "exports", "require", decoder.decode(bytes))(module, module.exports, () => dependency);
    return module.exports;
  }

  // Returns a function that makes a new instance of the QuickJS engine.
  function quickJsFactory(files) {
    const core = runCommonJs(files.get("quickjs-core.js"), runCommonJs(files.get("quickjs-types.js")));
    const variant = {
      type: "sync",
      importFFI: async () => (await importModule(files.get("quickjs-ffi.mjs"))).QuickJSFFI,
      importModuleLoader: async () => (await importModule(files.get("quickjs-loader.mjs"))).default,
    };
    const options = { wasmBinary: files.get("quickjs.wasm"), locateFile: (name) => name };
    return () => core.newQuickJSWASMModuleFromVariant(core.newVariant(variant, options));
  }

  // Runs a job for BrowserRuntime in standin/runtime.py, and returns the harness's report as JSON text.
  // It returns an empty text if the program ran out of time or broke the engine.
  function runProgram(harness, job, seconds, memoryBytes) {
    if (mustReplaceQuickJs) {
      return brokenEngineReport;
    }
    const deadline = performance.now() + seconds * 1000;
    try {
      const runtime = quickJs.newRuntime({
        memoryLimitBytes: memoryBytes,
        maxStackSizeBytes: QUICKJS_STACK_BYTES,
        interruptHandler: () => performance.now() > deadline,
      });
      const context = runtime.newContext();
      const step = context.evalCode(`${harness}\nharness(JSON.parse(${JSON.stringify(job)}))`).unwrap();
      let report = null;
      while (report === null && performance.now() <= deadline) {
        runtime.executePendingJobs().dispose();
        report = context.callFunction(step, context.undefined).unwrap().consume(context.dump);
      }
      step.dispose();
      context.dispose();
      runtime.dispose();
      return performance.now() > deadline ? "" : report;
    } catch (error) {
      // The engine's memory may be in any state now, so the next task gets a new engine.
      mustReplaceQuickJs = true;
      // The browser's stack can run out before the engine's own limit is reached.
      const overflowReport = { status: "incomplete", result: "RangeError: Maximum call stack size exceeded" };
      brokenEngineReport = /call stack|recursion/i.test(error) ? JSON.stringify(overflowReport) : "";
      return brokenEngineReport;
    }
  }

  // Has Python receive SIGINT once some seconds have passed, and from then on again and again. teach/guard.py uses it.
  // Python polls `buffer[0]` for signals. That is meant to be shared memory, which a page on file:// cannot have, but
  // a getter works too.
  function startAlarm(seconds) {
    alarmDeadlines.push(performance.now() + seconds * 1000);
    let pollCount = 0;
    pyodide.setInterruptBuffer({
      get 0() {
        pollCount += 1;
        const isTimeToLook = pollCount % 64 === 0;
        return isTimeToLook && performance.now() > alarmDeadlines.at(-1) ? SIGINT : 0;
      },
      set 0(_value) {},
    });
  }

  // Ends the latest alarm.
  function stopAlarm() {
    alarmDeadlines.pop();
    if (alarmDeadlines.length === 0) {
      pyodide.setInterruptBuffer(undefined);
    }
  }

  // Installs what a lesson's cells need, and returns the function that runs a lesson's tasks.
  async function addLessons(chunks) {
    const files = await unpackFiles(chunks);
    createQuickJs = quickJsFactory(files);
    installPackages(files);
    pyodide.registerJsModule("page_worker", { runProgram, startAlarm, stopAlarm });
    return pyodide.runPython(START_LESSONS_CODE);
  }

  // Does what a message asks, and resolves to the reply.
  async function handle(message) {
    if (message.start) {
      respond = await startPython(message.start);
      return {};
    }
    if (message.addLessons) {
      respondToLesson = await addLessons(message.addLessons);
      return {};
    }
    if (message.task !== "lesson") {
      return JSON.parse(respond(message.task, message.files));
    }
    if (mustReplaceQuickJs) {
      quickJs = await createQuickJs();
      mustReplaceQuickJs = false;
    }
    return JSON.parse(respondToLesson(message.files));
  }

  onmessage = ({ data }) => handle(data).then(reply, replyWithFailure);
}

pythonWorker();
