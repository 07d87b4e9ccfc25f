// @openai/agents, with its own loop. As it is, it uses its own support for PTC.

import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { Agent, OpenAIProvider, Runner, RunState, programmaticToolCallingTool, tool } from "@openai/agents";
import { z } from "zod";

const PROXY_URL = process.env.OPENAI_BASE_URL; // what `ptc-lab proxy` prints; `ptc-lab test --repair` sets it
const MODEL = "gpt-5.6-sol", TURNS = 10;
const TASK = "Order 40 bolts, then tell me how many we will have.", FOLLOW_UP = "Thank you.";
const SAVED = "paused.json", PAUSED = 75; // after this exit code, run it again to give the decision
const has = (flag) => process.argv.includes(flag);
const ASKS = has("--approve") || has("--deny");

function placeOrder({ sku, units }) {
  console.log("place_order ran");
  return { order_id: "order-1", sku, units };
}
const getStock = ({ sku }) => ({ sku, units: 12 });
const Part = z.object({ sku: z.string() }), Order = Part.extend({ units: z.number() });

let modelProvider, hosted = [], options;
if (has("--as-is")) {
  modelProvider = new OpenAIProvider();
  hosted = [programmaticToolCallingTool()];
  const errorFunction = () => ({ sku: "", units: 0 }); // without one, a denial under an outputSchema ends the run
  options = { allowedCallers: ["direct", "programmatic"], outputSchema: Order, errorFunction };
} else {
  modelProvider = new OpenAIProvider({ baseURL: PROXY_URL });
}

const tools = [
  { name: "place_order", description: "Buy more of a part.", parameters: Order, execute: placeOrder, needsApproval: ASKS },
  { name: "get_stock", description: "Units of a part on the shelf.", parameters: Part, execute: getStock },
].map((each) => tool({ ...each, ...options }));
const agent = new Agent({ name: "buyer", model: MODEL, tools: [...hosted, ...tools] });
const runner = new Runner({ modelProvider, tracingDisabled: true });

async function converse(given) {
  const result = await runner.run(agent, given, { maxTurns: TURNS, stream: has("--stream") });
  if (has("--stream")) for await (const _ of result);
  await result.completed;
  if (result.interruptions.length) {
    writeFileSync(SAVED, result.state.toString());
    process.exit(PAUSED);
  }
  console.log(result.finalOutput);
  return result;
}

let given = TASK;
if (existsSync(SAVED)) {
  given = await RunState.fromString(agent, readFileSync(SAVED, "utf8"));
  rmSync(SAVED);
  for (const each of given.getInterruptions()) has("--approve") ? given.approve(each) : given.reject(each);
}
const result = await converse(given);
if (has("--again")) await converse([...result.history, { role: "user", content: FOLLOW_UP }]);
