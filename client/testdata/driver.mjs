// Makes the call on its input with the TypeScript SDK, and prints what came of it. See scenarios_test.go.
import { json } from "node:stream/consumers";

const { Fermata, NotRun } = await import(process.argv[2]);
const order = await json(process.stdin);
const ran = [];

function act(parameters) {
  ran.push(parameters);
  if (order.fails) throw new Error("it broke");
  return order.returns;
}

const ending = await new Fermata({ retryMs: 5000 }).run(order.tool, order.parameters, act, { idempotency_key: order.key || undefined }).then(
  ({ output }) => ({ ending: "done", output }),
  (error) => ({ ending: error instanceof NotRun ? "not run" : "failed" }),
);
console.log(JSON.stringify({ ran, ...ending }));
