import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { fermataMiddleware } from "@fermata-gate/sdk/langchain";
import { gated, resume } from "@fermata-gate/sdk/langgraph";
import { Approvals } from "@fermata-gate/sdk/openai-agents";
import { Command, interrupt, MemorySaver, START, StateGraph } from "@langchain/langgraph";
import * as openai from "@openai/agents";
import { AIMessage, createAgent, tool } from "langchain";
import { z } from "zod";
import { ScriptedChatModel, scriptedModel } from "../examples/scripted.js";
import { eventually, newAgent } from "./world.js";

openai.setTracingDisabled(true);
const thread = { configurable: { thread_id: "t" } };
const schema = z.object({ to: z.string() });

function send({ to }) {
  if (to === "nobody") throw new Error("no route");
  return `sent to ${to}`;
}

for (const example of ["langgraph-node", "langchain-agent", "openai-agent"]) {
  test(`the example ${example} runs`, async () => {
    const { env, decide, requests } = await newAgent();
    const running = promisify(execFile)(process.execPath, [`examples/${example}.js`], { env });
    const [{ stdout }] = await Promise.all([running, decide("approve", { parameters: { to: "lead" } })]);
    assert.match(stdout, /sent to lead.*admin edited this call/s);
    assert.equal((await requests()).length, 1);
  });
}

test("a node that runs again neither asks nor executes twice", async () => {
  const { gate, decide, requests } = await newAgent();
  const tools = ["create_draft", "send_email", "send_fax"];
  const ran = [];
  const graph = new StateGraph(z.object({ outputs: z.any().optional() }))
    .addNode("node", async () => {
      const outputs = [];
      for (const name of tools) outputs.push((await gated(gate, name, {}, () => ran.push(name))).output);
      return { outputs: [...outputs, interrupt("the node's own question")] };
    })
    .addEdge(START, "node")
    .compile({ checkpointer: new MemorySaver() });
  await graph.invoke({}, thread);
  assert.deepEqual(ran, ["create_draft"]);
  await Promise.all([resume(gate, graph, thread), decide().then(() => decide())]);
  assert.deepEqual((await graph.invoke(new Command({ resume: "yes" }), thread)).outputs, [1, 2, 3, "yes"]);
  assert.deepEqual(ran, tools);
  assert.equal((await requests()).length, 3);
});

test("an allowed change can interrupt the graph and go on", async () => {
  const { gate } = await newAgent();
  const graph = new StateGraph(schema)
    .addNode("node", async () => ({ to: (await gated(gate, "create_draft", {}, () => interrupt("to whom?"))).output }))
    .addEdge(START, "node")
    .compile({ checkpointer: new MemorySaver() });
  await graph.invoke({ to: "a" }, thread);
  assert.equal((await graph.invoke(new Command({ resume: "lead" }), thread)).to, "lead");
});

test("a resume value approves nothing", async () => {
  const { gate } = await newAgent();
  const graph = new StateGraph(schema)
    .addNode("node", () => gated(gate, "send_email", {}, assert.fail, { timeoutMs: 0 }))
    .addEdge(START, "node")
    .compile({ checkpointer: new MemorySaver() });
  await graph.invoke({ to: "a" }, thread);
  await assert.rejects(graph.invoke(new Command({ resume: "approved" }), thread), { name: "Pending" });
});

for (const park of [false, true]) {
  test(`an agent's parallel calls each get their own answer (park: ${park})`, async () => {
    const { gate, decide, requests } = await newAgent();
    const agent = createAgent({
      model: new ScriptedChatModel(["a", "b", "nobody"].map((to) => ({ name: "send_email", args: { to } }))),
      tools: [tool(send, { name: "send_email", schema })],
      middleware: [fermataMiddleware(gate, { park })],
      checkpointer: park ? new MemorySaver() : undefined,
    });
    const running = agent.invoke({ messages: "Go." }, thread).then((output) => (park ? resume(gate, agent.graph, thread) : output));
    await decide("approve", {}, (r) => r.parameters.to === "b");
    await eventually(async () => (await requests("completed")).length); // b does not wait for a
    await decide("reject", { reason: "too soon" }, (r) => r.parameters.to === "a");
    await decide();
    const said = (await running).messages.at(-1).text;
    for (const part of [/too soon/, /sent to b/, /no route/]) assert.match(said, part);
    assert.deepEqual((await requests()).map((r) => r.state).sort(), ["completed", "failed", "rejected"]);
  });
}

function openaiAgent(approvals, to) {
  const sendEmail = openai.tool({ name: "send_email", description: "", parameters: schema, execute: send });
  return new openai.Agent({ name: "a", model: scriptedModel("send_email", { to }), tools: [approvals.tool(sendEmail)] });
}

test("a parked OpenAI run hears why it was rejected", async () => {
  const { gate, decide } = await newAgent();
  const approvals = new Approvals(gate, { park: true, execution_id: "run" });
  const agent = openaiAgent(approvals, "a");
  const { state } = await openai.run(agent, "Go.");
  assert.equal(await approvals.settle(state, { timeoutMs: 0 }), false);
  assert.deepEqual((await decide("reject", { reason: "too soon" })).context_window, { original_user_request: "Go." });
  assert.equal(await approvals.settle(state), true);
  assert.match((await openai.run(agent, state)).finalOutput, /too soon/);
});

test("an error that the OpenAI framework catches is reported as a failure", async () => {
  const { gate, decide, requests } = await newAgent();
  const [result] = await Promise.all([openai.run(openaiAgent(new Approvals(gate), "nobody"), "Go."), decide()]);
  assert.match(result.finalOutput, /An error occurred/);
  assert.equal((await requests("failed")).length, 1);
});

test("the approver sees a LangChain conversation, but no secret", async () => {
  const { gate, decide } = await newAgent();
  const outputs = { get_password: "correct horse", list_people: `ana has password=hunter2hunter2 ${"and more ".repeat(500)}`, send_email: "sent" };
  const model = new ScriptedChatModel(Object.keys(outputs).map((name) => ({ name, args: {} })));
  model._generate = async (messages) => {
    const turn = messages.filter((m) => m.type === "tool").length;
    return { generations: [{ text: "", message: new AIMessage({ content: `Reason ${turn}.`, tool_calls: model.calls.slice(turn, turn + 1) }) }] };
  };
  const tools = Object.entries(outputs).map(([name, output]) => tool(() => output, { name, schema: z.object({}) }));
  const running = createAgent({ model, tools, middleware: [fermataMiddleware(gate)] }).invoke({ messages: "Go." });
  await decide();
  const { context_window: seen } = await decide();
  await running;
  assert.deepEqual([seen.original_user_request, seen.reasoning, seen.relevant_tool_outputs.length], ["Go.", "Reason 2.", 1]);
  assert.match(seen.relevant_tool_outputs[0], /^ana has password=\[REDACTED\] and more.{1900,2000} …$/);
});

for (const [to, told, state] of [["fast", /sent/, "completed"], ["slow", /timed out/, "failed"]]) {
  test(`an OpenAI tool's timeout counts its own time, and not the wait (${to})`, async () => {
    const { gate, decide, requests } = await newAgent();
    const outlastTheTimeout = () => sleep(100).then(() => decide());
    const approvals = new Approvals(gate, { onHeld: outlastTheTimeout });
    const execute = () => (to === "slow" ? new Promise(() => undefined) : "sent");
    const tools = [approvals.tool(openai.tool({ name: "send_email", description: "", parameters: schema, execute, timeoutMs: 50 }))];
    const agent = new openai.Agent({ name: "a", model: scriptedModel("send_email", { to }), tools });
    assert.match((await openai.run(agent, "Go.")).finalOutput, told);
    assert.equal((await requests(state))[0].context_window.original_user_request, "Go.");
  });
}

test("the approver of an OpenAI call sees the start of a long request and output that have no spaces", async () => {
  const { gate, decide } = await newAgent();
  const approvals = new Approvals(gate);
  const people = JSON.stringify(Array(900).fill("ana"));
  const tools = Object.entries({ list_people: people, send_email: "sent" }).map(([name, output]) =>
    approvals.tool(openai.tool({ name, description: "", parameters: z.object({}), execute: () => output })));
  const turns = tools.map(({ name }) => ({ type: "function_call", callId: name, name, arguments: "{}" }));
  const last = scriptedModel("send_email", {});
  const model = { ...last, getResponse: async (request) => (turns.length ? { usage: new openai.Usage(), output: [turns.shift()] } : last.getResponse(request)) };
  const running = openai.run(new openai.Agent({ name: "a", model, tools }), `${"通知大家".repeat(495)}db://ana:hunter2],hunter3@db`);
  const { context_window: seen } = await decide();
  await running;
  assert.deepEqual(seen, { original_user_request: `${"通知大家".repeat(495)}db:// …`, relevant_tool_outputs: [`${people.slice(0, 1998)} …`] });
});

const says = (text) => ({ type: "message", role: "assistant", status: "completed", content: [{ type: "output_text", text }] });
const thinks = (text) => ({ type: "reasoning", content: [{ type: "input_text", text }] });
const calls = (name, args = {}, callId = name) => ({ type: "function_call", callId, name, arguments: JSON.stringify(args) });

/** A model that answers with the turns that a function gives for the user's request, streamed or not. */
function script(turns) {
  async function getResponse({ input }) {
    await sleep(10); // so that runs take turns
    const turn = input.filter((item) => item.type === "function_call_result").length;
    return { usage: new openai.Usage(), output: turns(input[0].content)[turn] ?? [says("Done.")] };
  }
  async function* getStreamedResponse(request) {
    yield { type: "response_done", response: { id: "r", ...(await getResponse(request)) } };
  }
  return { getResponse, getStreamedResponse };
}

/** An agent that reads a password and a list, and then sends a mail. Its person approves everything. */
async function mailer({ reason = says, needsApproval = false, ...settings } = {}) {
  const { gate, admin, requests } = await newAgent();
  const onHeld = ({ id }) => admin.send("POST", `/v1/requests/${id}/decision`, { decision: "approve", revision: 1 });
  const approvals = new Approvals(gate, { onHeld, ...settings });
  const tools = [
    { name: "get_password", parameters: z.object({}), execute: () => "correct horse" },
    { name: "list_people", parameters: z.object({ team: z.string() }), execute: ({ team }) => ({ team, password: "hunter2hunter2" }) },
    { name: "send_email", parameters: schema, execute: send, needsApproval },
  ].map((options) => approvals.tool(openai.tool({ description: "", ...options })));
  const model = script((request) => [
    [calls("get_password")],
    [says("Let me look."), calls("list_people", { team: request })],
    [reason(`To tell ${request}.`), calls("send_email", { to: request })], // equal mails would share one request
  ]);
  const mails = async () => (await requests()).filter((r) => r.action.tool_name === "send_email");
  const seen = async () => new Set((await mails()).map((r) => r.context_window));
  return { agent: new openai.Agent({ name: "mailer", model, tools }), model, seen };
}

const briefings = (...requests) => new Set(requests.map((request) => ({
  original_user_request: request,
  reasoning: `To tell ${request}.`,
  relevant_tool_outputs: [`{"team":"${request}","password":"[REDACTED]"}`],
})));

for (const stream of [false, true]) {
  for (const reason of [says, thinks]) {
    test(`each of two concurrent OpenAI runs shows its own conversation, but no secret (stream: ${stream}, the model ${reason.name})`, async () => {
      const { agent, seen } = await mailer({ reason });
      const context = new openai.RunContext(); // even if they share this
      await Promise.all(["sales", "legal"].map(async (request) => (await openai.run(agent, request, { stream, context })).completed));
      assert.deepEqual(await seen(), briefings("sales", "legal"));
    });
  }
}

test("OpenAI agents that are called as tools show their own conversations", async () => {
  const { agent, seen } = await mailer();
  const model = script(() => [["sales", "legal"].map((input) => calls("delegate", { input }, input))]);
  await openai.run(new openai.Agent({ name: "lead", model, tools: [agent.asTool({ toolName: "delegate" })] }), "Go.");
  assert.deepEqual(await seen(), briefings("sales", "legal"));
});

test("an OpenAI run shows its conversation when its model is only named, and after it was stored", async () => {
  const { agent, model, seen } = await mailer({ needsApproval: true });
  const [named, runner] = [agent.clone({ model: "scripted" }), new openai.Runner({ modelProvider: { getModel: () => model } })];
  const state = await openai.RunState.fromString(named, (await runner.run(named, "sales")).state.toString());
  state.approve(state.getInterruptions()[0]);
  await runner.run(named, state);
  assert.deepEqual(await seen(), briefings("sales"));
});

test("without context, the approver of an OpenAI call sees none", async () => {
  const { agent, seen } = await mailer({ context: false });
  await openai.run(agent, "sales");
  assert.doesNotMatch(JSON.stringify([...(await seen())]), /sales/);
});
