// Submits a graph of three tasks over HTTP, and claims and runs each. Start `worker --api` first.

import { randomUUID } from "node:crypto";
import createClient from "openapi-fetch";
import type { components, paths } from "./api.js";
import { baseUrl, headers } from "./settings.js";

type Schemas = components["schemas"];
type Outcome = { status: "success"; output: string } | { status: "failure"; error: string };

// The worker holds each task back until its dependencies have succeeded, in any order.
const graph: Schemas["task.created"][] = [
  { id: "report", subject: "Write the revenue report", depends_on: ["schema", "import"] },
  { id: "import", subject: "Import last year's orders", depends_on: ["schema"] },
  { id: "schema", subject: "Design the orders table" },
];
const note = { title: "Revenue report", content: "A revenue report must leave out refunds." };

/** Stands in for a model. It knows only what its prompt tells it. Give the signal to a real one. */
async function runAgent(id: string, prompt: string, signal: AbortSignal): Promise<Outcome> {
  signal.throwIfAborted();
  if (id === "schema") {
    return { status: "success", output: "Created orders(id, total, status)" };
  }
  if (id === "import") {
    return prompt.includes("decimal comma")
      ? { status: "success", output: "Imported 1200 orders" }
      : { status: "failure", error: "row 17 has a decimal comma" };
  }
  return prompt.includes("1200 orders") && prompt.includes("leave out refunds")
    ? { status: "success", output: "Summed 1200 orders, less refunds" }
    : { status: "failure", error: "the prompt lacks the orders or the rules" };
}

const api = createClient<paths>({ baseUrl, headers });
const session = `typescript-${randomUUID()}`;
const inSession = { path: { session } };

/** Returns a reply's body, or throws its problem. */
function bodyOf<Body>(reply: { data?: Body; error?: Schemas["problem"] }): Body | undefined {
  if (reply.error) {
    throw new Error(`${reply.error.code}: ${reply.error.detail}`);
  }
  return reply.data;
}

/** Runs a claimed task under its lease, and stores its result unless the claim has ended. */
async function run(claim: string, leaseSeconds: number, task: Schemas["task.ready"]) {
  const params = { path: { claim } };
  const stop = new AbortController();
  const heartbeat = async () => {
    // An outage is no reason to stop: workers that return give every claim a whole lease.
    const reply = await api.POST("/v1/claims/{claim}/heartbeat", { params }).catch(() => undefined);
    if (reply?.response.status === 409) {
      stop.abort(); // the task was cancelled, or may be running elsewhere
    }
  };
  const heartbeats = setInterval(heartbeat, (leaseSeconds * 1000) / 5);
  try {
    const outcome = await runAgent(String(task.id), task.brief.prompt, stop.signal).catch(
      (error): Outcome => ({ status: "failure", error: String(error) }),
    );
    const reply = await api.POST("/v1/claims/{claim}/result", { params, body: outcome });
    if (reply.response.status === 409) {
      return;
    }
    bodyOf(reply);
    const text = outcome.status === "success" ? outcome.output : outcome.error;
    console.log(`${task.id}, attempt ${task.attempt ?? 1}: ${outcome.status}: ${text}`);
  } finally {
    clearInterval(heartbeats);
  }
}

async function readStates(): Promise<string[]> {
  const reply = await api.POST("/v1/sessions/{session}/graph", { params: inSession, body: {} });
  return bodyOf(reply)?.tasks.map((task) => task.state) ?? [];
}

bodyOf(await api.POST("/v1/sessions/{session}/knowledge", { params: inSession, body: note }));
for (const task of graph) {
  // The worker tries a failure again, after its --retry-delay.
  const body = { ...task, wait_for_dependencies: true, max_attempts: 3 };
  bodyOf(await api.POST("/v1/sessions/{session}/tasks", { params: inSession, body }));
}

const ends = ["succeeded", "failed", "skipped", "rejected"];
let states = await readStates();
while (!states.every((state) => ends.includes(state))) {
  const body = { agent: "typescript", session, wait: "5s" };
  const taken = bodyOf(await api.POST("/v1/claims", { body }));
  if (taken?.claim && taken.lease_seconds && taken.task) {
    await run(taken.claim, taken.lease_seconds, taken.task);
  }
  states = await readStates();
}
if (states.some((state) => state !== "succeeded")) {
  throw new Error(`the tasks ended as ${states.join(", ")}`);
}
