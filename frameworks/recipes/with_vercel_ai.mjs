// Vercel's ai, with its own loop. As it is, it uses its own support for PTC.

import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, isStepCount, streamText, tool } from "ai";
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

let openai, hosted, providerOptions;
if (has("--as-is")) {
  openai = createOpenAI();
  hosted = { program: openai.tools.programmaticToolCalling() };
  providerOptions = { openai: { allowedCallers: ["direct", "programmatic"], outputSchema: { type: "object" } } };
} else {
  openai = createOpenAI({ baseURL: PROXY_URL });
}

const settings = {
  model: openai(MODEL),
  stopWhen: isStepCount(TURNS),
  toolApproval: ASKS ? { place_order: "user-approval" } : undefined,
  tools: {
    ...hosted,
    place_order: tool({ description: "Buy more of a part.", inputSchema: Order, execute: placeOrder, providerOptions }),
    get_stock: tool({ description: "Units of a part on the shelf.", inputSchema: Part, execute: getStock, providerOptions }),
  },
};

async function converse(messages) {
  const result = await (has("--stream") ? streamText : generateText)({ ...settings, messages });
  messages.push(...(await result.responseMessages));
  const waiting = (await result.content).filter((part) => part.type === "tool-approval-request");
  if (waiting.length) {
    writeFileSync(SAVED, JSON.stringify([messages, waiting.map((part) => part.approvalId)]));
    process.exit(PAUSED);
  }
  console.log(await result.text);
}

let messages = [{ role: "user", content: TASK }];
if (existsSync(SAVED)) {
  const [earlier, waiting] = JSON.parse(readFileSync(SAVED, "utf8"));
  rmSync(SAVED);
  const content = waiting.map((approvalId) => ({ type: "tool-approval-response", approvalId, approved: has("--approve") }));
  messages = [...earlier, { role: "tool", content }];
}
await converse(messages);
if (has("--again")) await converse([...messages, { role: "user", content: FOLLOW_UP }]);
