// Runs a graph of three tasks, and retries the one that fails. Start a worker first.

import { randomUUID } from "node:crypto";
import { jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";

type Task = { id: string; subject: string; depends_on?: string[]; attempt?: number };
type Brief = { seq: number; prompt: string };
type Outcome = { status: "success"; output: string } | { status: "failure"; error: string };

const maxAttempts = 3;

// Each task comes after those it depends on: the worker does not wait for dependencies.
const graph: Task[] = [
  { id: "schema", subject: "Design the orders table" },
  { id: "import", subject: "Import last year's orders", depends_on: ["schema"] },
  { id: "report", subject: "Write the revenue report", depends_on: ["schema", "import"] },
];
const note = { title: "Revenue report", content: "A revenue report must leave out refunds." };

/** Stands in for a model. It knows only what its prompt tells it. */
function runAgent(id: string, prompt: string): Outcome {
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

const connection = await connect({
  servers: process.env.TASKBRIEF_NATS ?? "nats://127.0.0.1:4222",
});
const js = jetstream(connection);
const session = `typescript-${randomUUID()}`;

// A consumer, unlike a plain subscription, misses nothing across a reconnect.
const manager = await jetstreamManager(connection);
const answers = await js.consumers.get(await manager.streams.find("task.>"), {
  filter_subjects: [`task.ready.${session}`, `task.rejected.${session}`],
});

/** Returns the event's sequence. From then on, every brief can hold it. */
async function publish(kind: string, event: object): Promise<number> {
  const ack = await js.publish(`task.${kind}.${session}`, JSON.stringify(event));
  return ack.seq;
}

async function getBrief(task: Task): Promise<Brief> {
  const seq = await publish("created", task);
  for (;;) {
    const answer = await answers.next({ expires: 60_000 });
    if (answer === null) {
      throw new Error("no worker answered");
    }
    if (answer.subject.startsWith("task.rejected.")) {
      throw new Error(answer.json<{ message: string }>().message);
    }
    const { brief } = answer.json<{ brief: Brief }>();
    if (brief.seq === seq) {
      return brief;
    }
  }
}

async function runTask(task: Task): Promise<void> {
  for (let attempt = 1; attempt <= maxAttempts; attempt++) {
    const brief = await getBrief({ ...task, attempt });
    const outcome = runAgent(task.id, brief.prompt);
    await publish("result", { task_id: task.id, attempt, ...outcome });
    const text = outcome.status === "success" ? outcome.output : outcome.error;
    console.log(`${task.id}, attempt ${attempt}: ${outcome.status}: ${text}`);
    if (outcome.status === "success") {
      return;
    }
  }
  throw new Error(`task ${task.id} failed ${maxAttempts} times`);
}

try {
  await publish("knowledge", note);
  for (const task of graph) {
    await runTask(task);
  }
} finally {
  await connection.close();
}
