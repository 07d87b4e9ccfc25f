// Runs bytecode.py inside Pyodide, under Node.js.
// packing.py starts this script in a folder that holds Pyodide's files, stdlib.zip, packages.zip and lessons.zip.
import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { loadPyodide } = await import(pathToFileURL("pyodide.mjs"));
const pyodide = await loadPyodide({
  env: {
    // With a fixed seed, every build gives the same bytes.
    PYTHONHASHSEED: "0",
    // Bytecode is smaller without the column numbers for tracebacks.
    PYTHONNODEBUGRANGES: "1",
  },
});

// Pyodide has its own file system, in memory. So the input is copied in, and the output is copied out.
for (const name of ["stdlib.zip", "packages.zip", "lessons.zip"]) {
  pyodide.FS.writeFile(name, readFileSync(name));
}
try {
  const script = readFileSync(new URL("bytecode.py", import.meta.url), "utf8");
  pyodide.runPython(script);
  for (const name of ["compiled-packages.zip", "compiled-lessons.zip"]) {
    writeFileSync(name, pyodide.FS.readFile(name));
  }
} catch (error) {
  // The build shows one line of this output, so print the line of the traceback that names the exception.
  const exceptionLine = error.message.match(/^\w+Error\b.*/m)?.[0];
  console.error(exceptionLine ?? error);
  process.exitCode = 1;
}
