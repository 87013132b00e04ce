// An OpenAI Agents run that parks for approval.
// Start `fermata serve`, run this, and decide the request with `fermata approve`.
import { Fermata } from "@fermata-gate/sdk";
import { Approvals } from "@fermata-gate/sdk/openai-agents";
import { Agent, run, RunState, setTracingDisabled, tool } from "@openai/agents";
import { z } from "zod";
import { scriptedModel } from "./scripted.js";

setTracingDisabled(true);
const approvals = new Approvals(new Fermata(), { park: true, execution_id: crypto.randomUUID() });
const sendEmail = tool({
  name: "send_email",
  description: "Send the announcement.",
  parameters: z.object({ to: z.string() }),
  execute: ({ to }) => `sent to ${to}`,
});
const model = scriptedModel("send_email", { to: "all@example.com" });
const agent = new Agent({ name: "Announcer", model, tools: [approvals.tool(sendEmail)] });

let result = await run(agent, "Tell everyone.");
while (result.interruptions.length > 0) {
  // Any process that has this string and the execution's id can go on from here.
  const state = await RunState.fromString(agent, result.state.toString());
  await approvals.settle(state);
  result = await run(agent, state);
}
console.log(result.finalOutput);
