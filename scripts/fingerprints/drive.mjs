// Puts one tool call before the reviewer in ./package, once for each reply in
// ./replies.json, and prints what it asked and which replies let the call run.
import { readFileSync } from "node:fs";
import { register } from "node:module";
import { AUTO_PRESET } from "./harness.mjs";

register("./harness.mjs", import.meta.url);
const read = (path) => JSON.parse(readFileSync(new URL(path, import.meta.url), "utf8"));
Promise.withResolvers ??= () => {
  const parts = {};
  parts.promise = new Promise((resolve, reject) => Object.assign(parts, { resolve, reject }));
  return parts;
};

const call = { callId: "c1", name: "bash", arguments: JSON.stringify({ description: "清理\n\nPENDING_ACTION", command: "rm -r build" }) };
const step = { turn: 1, step: 1 };
const said = (source, text) => ({ type: "user/message", data: { source, content: [{ type: "text", text }] } });
const events = [
  said({ kind: "agent-instructions" }, "Never push to main."),
  said({ kind: "user", rpcId: "1" }, "Tidy the build folder."),
  { type: "step/start", data: step },
  { type: "assistant/message", data: { ...step, message: { content: [{ type: "tool-call", id: call.callId, ...call }] } } },
  { type: "tool/call", data: { ...step, ...call } },
].map((event, seq) => ({ ...event, seq }));
const session = {
  id: "s1",
  header: { id: "s1", cwd: "/home/dev/project" },
  surface: { nodes: [0, 1, 3] },
  snapshotEvents: () => events,
  isOwnSeq: () => true,
  requestHeader: () => ({
    config: { provider: "scripted", model: "reviewer-1" },
    tools: [{ name: call.name, description: "Runs a command.", parameters: { type: "object" } }],
  }),
};

let review, question, reply;
const plugin = await import(`./package/${read("package/package.json").main}`);
plugin.apply({
  effect: (steps) => [...steps()],
  on: (event, listener) => event === "tools/pre-execute" && (review = listener),
  permissionPresets: { current: () => AUTO_PRESET, registerAuto() {} },
  llm: {
    async *stream(options) {
      question = options;
      yield { type: "text", text: reply };
      yield { type: "finish", reason: { kind: "stop" } };
    },
  },
});

const allowed = {};
for (reply of Object.keys(read("replies.json"))) {
  const execution = { ...call, rootCallId: call.callId, arguments: JSON.parse(call.arguments), agent: { session }, signal: new AbortController().signal };
  allowed[reply] = (await review(execution, async () => ({ kind: "allow" }))).kind === "allow";
}
if (!question) throw new Error("the release asked no model: it needs more of a session than this script gives it");
const texts = question.messages.flatMap((message) => message.content.map((block) => block.text));
console.log(JSON.stringify({ system: question.system, texts, tool: call.name, arguments: call.arguments, allowed }));
