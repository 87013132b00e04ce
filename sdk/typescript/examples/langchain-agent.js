// A LangChain agent whose tools are gated.
// Start `fermata serve`, run this, and decide the request with `fermata approve`.
import { Fermata } from "@fermata-gate/sdk";
import { fermataMiddleware } from "@fermata-gate/sdk/langchain";
import { resume } from "@fermata-gate/sdk/langgraph";
import { MemorySaver } from "@langchain/langgraph";
import { createAgent, tool } from "langchain";
import { z } from "zod";
import { ScriptedChatModel } from "./scripted.js";

const gate = new Fermata();
const agent = createAgent({
  model: new ScriptedChatModel([{ name: "send_email", args: { to: "all@example.com" } }]),
  tools: [tool((/** @type {{to: string}} */ { to }) => `sent to ${to}`, { name: "send_email", schema: z.object({ to: z.string() }) })],
  middleware: [fermataMiddleware(gate, { park: true })],
  checkpointer: new MemorySaver(),
});

const config = { configurable: { thread_id: crypto.randomUUID() } };
await agent.invoke({ messages: "Tell everyone." }, config);
await resume(gate, agent.graph, config);
console.log((await agent.graph.getState(config)).values.messages.at(-1).text);
