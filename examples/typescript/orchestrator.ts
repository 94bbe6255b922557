// Runs a graph of three tasks, and retries the one that fails. Start a worker first.

import { randomUUID } from "node:crypto";
import { jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";

type Task = { id: string; subject: string; depends_on?: string[] };
type Ready = Task & { attempt: number; brief: { prompt: string } };
type Outcome = { status: "success"; output: string } | { status: "failure"; error: string };

const maxAttempts = 3;

// The worker holds each task back until its dependencies have succeeded, in any order.
const graph: Task[] = [
  { id: "report", subject: "Write the revenue report", depends_on: ["schema", "import"] },
  { id: "import", subject: "Import last year's orders", depends_on: ["schema"] },
  { id: "schema", subject: "Design the orders table" },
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
const ready = await js.consumers.get(await manager.streams.find("task.>"), {
  filter_subjects: [`task.ready.${session}`],
});

const publish = (kind: string, event: object) =>
  js.publish(`task.${kind}.${session}`, JSON.stringify(event));

try {
  await publish("knowledge", note);
  for (const task of graph) {
    await publish("created", { ...task, attempt: 1, wait_for_dependencies: true });
  }
  for (let left = graph.length; left > 0; ) {
    const message = await ready.next({ expires: 60_000 });
    if (message === null) {
      throw new Error("no task became ready");
    }
    const { brief, ...task } = message.json<Ready>();
    const outcome = runAgent(task.id, brief.prompt);
    const text = outcome.status === "success" ? outcome.output : outcome.error;
    console.log(`${task.id}, attempt ${task.attempt}: ${outcome.status}: ${text}`);
    // A failure that is not final keeps the later tasks waiting.
    const final = outcome.status === "success" || task.attempt === maxAttempts;
    await publish("result", { task_id: task.id, ...outcome, final });
    if (outcome.status === "success") {
      left--;
    } else if (final) {
      throw new Error(`task ${task.id} failed ${maxAttempts} times`);
    } else {
      await publish("created", { ...task, attempt: task.attempt + 1 });
    }
  }
} finally {
  await connection.close();
}
