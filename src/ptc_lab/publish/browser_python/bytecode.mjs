// Runs bytecode.py in the Pyodide that is unpacked in the working folder.
import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { loadPyodide } = await import(pathToFileURL("pyodide.mjs"));
const pyodide = await loadPyodide({ env: { PYTHONHASHSEED: "0", PYTHONNODEBUGRANGES: "1" } });
for (const name of ["stdlib.zip", "packages.zip"]) pyodide.FS.writeFile(name, readFileSync(name));
try {
  pyodide.runPython(readFileSync(new URL("bytecode.py", import.meta.url), "utf8"));
  writeFileSync("compiled.zip", pyodide.FS.readFile("compiled.zip"));
} catch (error) {
  console.error(error.message.match(/^\w+Error\b.*/m)?.[0] ?? error);
  process.exitCode = 1;
}
