import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { Fermata, parse, Pending, stringify, Unreachable, Unreported, withDetails } from "@fermata-gate/sdk";
import { crash, eventually, newAgent, start } from "./world.js";

const never = () => assert.fail("the function ran");

test("JSON keeps large integers, and refuses what it would show wrongly", () => {
  const text = String.raw`{"a":[9007199254740993,-9223372036854775809,9007199254740991,0.12345678901234566],"b":"\"9007199254740993\\"}`;
  assert.deepEqual(parse(text).a, [9007199254740993n, -9223372036854775809n, 9007199254740991, 0.12345678901234566]);
  assert.equal(stringify(parse(text)), text);
  for (const x of [NaN, new Map(), never]) assert.throws(() => stringify({ x }), /no form in JSON/);
});

test("a harmless call runs unasked", async () => {
  const { gate, requests } = await newAgent();
  const since = new Date();
  assert.deepEqual(await gate.wrap("list_orders", (p, context) => [p.since, context])({ since }, "context"), [since, "context"]);
  assert.equal((await requests("allowed")).length, 1);
});

test("an allowed change gets an outcome, and keeps no output", async () => {
  const { gate, requests } = await newAgent();
  await gate.run("list_orders", {}, () => "read");
  await gate.run("create_note", {}, () => "made");
  await assert.rejects(gate.run("create_note", {}, () => Promise.reject(new Error("no room"))), /no room/);
  const results = (await requests("allowed")).map(({ result }) => [result?.ok, result?.output]);
  assert.deepEqual(results, [[false, undefined], [true, undefined], [undefined, undefined]]);
});

test("simultaneous attempts at an allowed keyed change run it once", async () => {
  const { gate } = await newAgent();
  const [call, runs] = [{ text: "password=hunter2hunter2" }, []];
  const attempt = () => gate.run("create_note", call, (p) => runs.push(p), { idempotency_key: "note" });
  assert.deepEqual((await Promise.all([attempt(), attempt(), attempt()])).map((o) => o.output), [1, 1, 1]);
  assert.deepEqual(runs, [call]);
});

test("an edited call runs as approved and keeps its digits", async () => {
  const { gate, requests, decide } = await newAgent();
  const send = gate.tool("send_email", ({ to, ticket }) => `${to} ${ticket}`);
  const said = withDetails({ context_window: { reasoning: "Confidence: high" } }, () => send({ to: "all", ticket: 2n ** 63n }));
  await decide("approve", { parameters: { to: "lead", ticket: 2n ** 63n + 1n } });
  assert.match(await said, /^lead 9223372036854775809\n\nadmin edited this call/);
  assert.equal((await requests("completed"))[0].context_window.reasoning, "Confidence: high");
});

test("a rejection reaches the model and rolls back once", async (t) => {
  const { gate, decide } = await newAgent();
  const undo = t.mock.fn();
  const send = gate.tool("send_email", never, { undo, fallback_on_reject: "rollback" });
  const [said] = await Promise.all([send({}), decide("reject", { reason: "too soon" })]);
  assert.match(said, /too soon/);
  assert.equal(await send({}), said);
  assert.equal(undo.mock.callCount(), 1);
});

test("a failure is reported, undone and not repeated", async () => {
  const { gate, requests, decide } = await newAgent();
  const options = { idempotency_key: "k", undo() {} };
  await Promise.all([assert.rejects(gate.run("send_email", {}, () => Promise.reject(new Error("no route")), options), /no route/), decide()]);
  assert.equal((await requests("failed"))[0].undo.ok, true);
  await assert.rejects(gate.run("send_email", {}, never, options), /already ran and failed/);
});

test("racing attempts under one key run once", async () => {
  const { gate, decide } = await newAgent();
  let runs = 0;
  const attempts = [1, 2, 3, 4].map(() => gate.run("send_email", {}, () => ++runs, { idempotency_key: "k" }));
  await decide();
  assert.deepEqual((await Promise.all(attempts)).map((o) => o.output), [1, 1, 1, 1]);
});

test("a parked call is resumed by its id, once a pause has ended", async () => {
  const { gate, admin, decide } = await newAgent();
  const { request } = await gate.run("send_email", { to: "a" }, never, { timeoutMs: 50, execution_id: "p" }).catch((e) => e);
  await decide();
  await admin.send("POST", "/v1/executions/p/pause");
  await assert.rejects(gate.resume(request.id, never, { timeoutMs: 100 }), Pending);
  const onHeld = () => admin.send("POST", "/v1/executions/p/resume");
  assert.equal((await gate.resume(request.id, (p) => p.to, { onHeld })).replayed, false);
  assert.equal((await gate.resume(request.id, never)).output, "a");
});

test("the steps one by one", async () => {
  const { gate, decide } = await newAgent();
  const { id } = await gate.propose("send_email", {});
  await assert.rejects(gate.wait(id, { signal: AbortSignal.timeout(50) }));
  assert.equal((await Promise.all([gate.wait(id), decide()]))[0].state, "approved");
  const claim = await gate.claim(id);
  await gate.claim(id, claim);
  await assert.rejects(gate.claim(id), { code: "ALREADY_CLAIMED" });
  assert.equal((await gate.result(claim, true, 2n ** 64n)).result.output, 2n ** 64n);
  assert.equal((await gate.cancel((await gate.propose("send_email", {})).id)).state, "cancelled");
});

test("the lease is renewed while the function runs", async () => {
  const { gate, requests, decide } = await newAgent();
  const expiry = async () => (await requests("executing"))[0].expires_at;
  const work = () => expiry().then((first) => eventually(async () => (await expiry()) !== first));
  assert.equal((await Promise.all([gate.run("send_email", {}, work, { leaseSecs: 4 }), decide()]))[0].request.state, "completed");
});

test("a wait outlasts a crash, and an outage runs nothing", async () => {
  const { gate, decide } = await newAgent({ retryMs: 0 });
  let held;
  const waiting = gate.run("send_email", {}, crash, { onHeld: (r) => (held = r) }).catch((e) => e);
  await eventually(() => held);
  await crash();
  await assert.rejects(gate.run("list_orders", {}, never), Unreachable);
  await start();
  const decided = decide();
  const lost = await waiting;
  await start();
  await decided;
  assert.ok(lost instanceof Unreported);
  assert.equal((await gate.send("POST", lost.path, lost.report)).state, "completed");
});

test("a repeat gets the exact output, or is refused", async () => {
  const { gate } = await newAgent();
  const secret = { token: "hunter2hunter2", rest: "word ".repeat(4000) };
  await gate.run("create_note", {}, () => secret, { idempotency_key: "exact" });
  assert.deepEqual((await gate.run("create_note", {}, never, { idempotency_key: "exact" })).output, secret);
  await gate.run("create_note", {}, () => "x".repeat(3 << 20), { idempotency_key: "large" });
  await assert.rejects(gate.run("create_note", {}, never, { idempotency_key: "large" }), /already ran and succeeded, but its output was not kept/);
});

test("saved credentials go only to their own gate", { skip: process.platform !== "linux" }, async (t) => {
  const { env } = await newAgent();
  const folder = mkdtempSync(join(tmpdir(), "fermata-"));
  t.after(() => rmSync(folder, { recursive: true }));
  mkdirSync(join(folder, "fermata"));
  writeFileSync(join(folder, "fermata", "credentials.json"), JSON.stringify({ url: env.FERMATA_URL, agent_token: env.FERMATA_TOKEN }));
  process.env.XDG_CONFIG_HOME = folder;
  assert.equal((await new Fermata().send("GET", "/v1/me")).role, "agent");
  assert.throws(() => new Fermata({ url: `${env.FERMATA_URL}/other` }), /no gate is set up/);
});
