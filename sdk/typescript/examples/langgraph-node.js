// A LangGraph node that parks for approval, and the resumer that wakes it.
// Start `fermata serve`, run this, and decide the request with `fermata approve`.
import { Fermata, forModel, NotRun } from "@fermata-gate/sdk";
import { gated, resume } from "@fermata-gate/sdk/langgraph";
import { MemorySaver, START, StateGraph } from "@langchain/langgraph";
import { z } from "zod";

const gate = new Fermata();

const graph = new StateGraph(z.object({ to: z.string(), note: z.string().optional() }))
  .addNode("notify", async (state) => {
    try {
      return { note: forModel(await gated(gate, "send_email", { to: state.to }, ({ to }) => `sent to ${to}`)) };
    } catch (error) {
      if (error instanceof NotRun) return { note: error.message };
      throw error; // an interrupt must get through
    }
  })
  .addEdge(START, "notify")
  .compile({ checkpointer: new MemorySaver() });

const config = { configurable: { thread_id: crypto.randomUUID() } };
console.log("parked:", await graph.invoke({ to: "all@example.com" }, config));

// With a durable checkpointer, any process that has the thread's id can do this.
console.log(await resume(gate, graph, config));
