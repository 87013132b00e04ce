import assert from "node:assert/strict";
import { test } from "node:test";
import { newAgent } from "./world.js";

const edits = {
  essay: { base: "\ufeffone\r\ntwo\r\nthree", proposed: "\ufeffONE\r\ntwo\r\nTHREE" },
  logo: { base: null, proposed: Buffer.from([0, 255]) },
  empty: { base: null, proposed: "" },
  old: { base: "x", proposed: null },
};

test("documents in no file system come back with what was accepted", async () => {
  const { gate, admin } = await newAgent();
  const id = await gate.reviews.submit("Shout", edits);
  assert.deepEqual(Object.fromEntries((await gate.reviews.wait(id, { timeoutMs: 50 })).contents), { essay: edits.essay.base, old: "x" });
  const waiting = gate.reviews.wait(id);
  await admin.send("POST", `/v1/reviews/${id}/decisions`, { items: [{ id: "2", decision: "reject", feedback: "too loud" }], rest: "accept" });
  const review = await waiting;
  assert.deepEqual(Object.fromEntries(review.contents), { essay: "\ufeffONE\r\ntwo\r\nthree", logo: edits.logo.proposed, empty: "" });
  assert.match(review.feedback, /too loud/);
  await gate.reviews.applied(review);
  assert.equal((await gate.reviews.wait(id)).state, "applied");
});

test("a released agent goes on, and can wait for the rest", async () => {
  const { gate, admin } = await newAgent();
  const id = await gate.reviews.submit("Shout", edits, { execution_id: "shouting" });
  await admin.send("POST", `/v1/reviews/${id}/decisions`, { items: [{ id: "1", decision: "accept" }] });
  await admin.send("POST", "/v1/executions/shouting/resume");
  assert.equal((await gate.reviews.wait(id)).state, "partially_accepted");
  const rest = gate.reviews.wait(id, { pastRelease: true });
  await gate.reviews.discard(id);
  assert.equal((await rest).state, "discarded");
});

test("an oversized review is refused at once", async () => {
  const { gate } = await newAgent();
  await assert.rejects(gate.reviews.run("Big", { big: { base: null, proposed: "x".repeat(32 << 20) } }), /32 MiB/);
});
