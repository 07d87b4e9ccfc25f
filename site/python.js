// The library itself, in a worker. From file:// nothing can be fetched, so its bytes come in classic scripts.
"use strict";

const python = (() => {
  const { archives, megabytes } = JSON.parse(document.currentScript.dataset.runtime);

  // The worker. Its first message is the archives, and each later one a task for ptc_lab.user_input.page_api.
  function work() {
    const reply = postMessage.bind(self);
    const fail = (error) => reply({ failure: String(error).match(/^\w+Error\b.*/gm)?.at(-1) ?? String(error) });
    let respond;

    function decoded(piece) {
      const text = atob(piece), bytes = new Uint8Array(text.length);
      for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
      return bytes;
    }
    function unpacked(pieces, type = "") {
      const source = new ReadableStream({ pull: (to) => (pieces.length ? to.enqueue(decoded(pieces.shift())) : to.close()) });
      return new Response(source.pipeThrough(new DecompressionStream("gzip")), { headers: { "content-type": type } });
    }

    async function start([engine, library]) {
      const compiled = WebAssembly.compileStreaming(unpacked(engine, "application/wasm"));
      compiled.catch(fail);
      // The library's first line lists the names and sizes of the files that follow it.
      const bytes = new Uint8Array(await unpacked(library).arrayBuffer()), text = new TextDecoder();
      let at = bytes.indexOf(10) + 1;
      const files = JSON.parse(text.decode(bytes.subarray(0, at))).map(([name, size]) => [name, bytes.subarray(at, (at += size))]);
      const file = Object.fromEntries(files);
      const module = (name) => import(`data:text/javascript,${encodeURIComponent(text.decode(file[name]))}`);
      const [{ loadPyodide }, { default: createPyodideModule }] = await Promise.all(["pyodide.mjs", "pyodide.asm.mjs"].map(module));

      self.fetch = async (url) => new Response(file[String(url).split("/").at(-1)] ?? ""); // and nothing goes out
      WebAssembly.instantiateStreaming = async (_, imports) =>
        ({ module: await compiled, instance: await WebAssembly.instantiate(await compiled, imports).catch(fail) });
      const pyodide = await loadPyodide({
        indexURL: "file:///",
        createPyodideModule,
        lockFileContents: text.decode(file["pyodide-lock.json"]),
        env: { PYDANTIC_DISABLE_PLUGINS: "1" },
      });
      for (const [name, content] of files.filter(([name]) => name.startsWith("/"))) {
        pyodide.FS.mkdirTree(name.slice(0, name.lastIndexOf("/")), 0o700);
        pyodide.FS.writeFile(name, content, { canOwn: true });
      }
      respond = pyodide.runPython(`import gc
gc.disable()
from ptc_lab.user_input.page_api import respond
gc.freeze()
gc.enable()
lambda task, files: respond(task, [(name, data.to_bytes()) for name, data in files])`);
    }

    onmessage = async ({ data }) => {
      try {
        reply(respond ? JSON.parse(respond(...data)) : (await start(data), {}));
      } catch (error) {
        fail(error);
      }
    };
  }

  const piece = (name) => new Promise((resolve, reject) => {
    const script = Object.assign(element("script"), { src: name });
    script.onload = script.onerror = () => {
      script.remove();
      script.bytes ? resolve(script.bytes) : reject(Error(`${name} did not arrive`));
    };
    document.head.append(script);
  });

  let fetched, worker, ready;

  // Whatever goes wrong ends the worker, and the next task gets a new one.
  const send = (message, transfer, seconds) => new Promise((resolve, reject) => {
    const timer = seconds && setTimeout(() => fail(new DOMException("", "TimeoutError")), seconds * 1000);
    function fail(error) {
      clearTimeout(timer);
      worker.terminate();
      ready = null;
      reject(error);
    }
    worker.onmessage = ({ data }) => ("failure" in data ? fail(Error(data.failure)) : (clearTimeout(timer), resolve(data)));
    worker.onerror = (event) => (event.preventDefault(), fail(Error(event.message || "the browser refused the worker")));
    worker.postMessage(message, transfer);
  });

  async function start(progress) {
    let arrived = 0;
    const counted = (name) => piece(name).then((bytes) => (progress(++arrived / archives.flat().length), bytes));
    progress(fetched ? 1 : 0);
    fetched ??= await Promise.all(archives.map((names) => Promise.all(names.map(counted))));
    worker = new Worker(`data:text/javascript,${encodeURIComponent(`(${work})()`)}`, { type: "module" });
    await send(fetched, []);
  }

  return {
    megabytes,
    // `progress` gets the share of the download that has arrived.
    load: (progress) => (ready ??= start(progress).catch((error) => { ready = fetched = null; throw error; })),
    // One at a time, once loaded. `files` holds pairs of a name and bytes, which the worker takes over.
    run: (task, files, seconds) => send([task, files], files.map(([, bytes]) => bytes.buffer), seconds),
  };
})();
