/** Gate every tool of a LangChain agent. */
import { type BaseMessage, ToolMessage } from "@langchain/core/messages";
import { isGraphBubbleUp } from "@langchain/langgraph";
import { type AgentMiddleware, createMiddleware } from "langchain";
import type { Fermata } from "./client.js";
import { Briefing, type Message } from "./context.js";
import { derivedKey } from "./details.js";
import { NotRun, Unreported } from "./errors.js";
import { gated } from "./langgraph.js";
import type { Json, Options, Result } from "./types.js";

/**
 * Puts each tool call to the gate. List it last, so that nothing changes a call after its approval.
 *
 * A held call waits in place. With `park` and a checkpointer it interrupts the agent instead, and `resume`
 * wakes that. Refusals and edits reach the model in the tool's message. Unless `context` is false,
 * the approver sees the user's request, the model's reason and recent tool output.
 */
export function fermataMiddleware(gate: Fermata, { context, ...own }: Options & { park?: boolean; context?: boolean } = {}): AgentMiddleware {
  const briefing = new Briefing(context);
  return createMiddleware({
    name: "Fermata",
    async wrapToolCall(request, handler) {
      const { name, id = "", args } = request.toolCall;
      const execute = (approved: Json): ReturnType<typeof handler> => handler({ ...request, toolCall: { ...request.toolCall, args: approved } });
      try {
        const step = derivedKey(id, args); // models repeat call ids, or give none
        const options = briefing.add(own, request.state.messages.flatMap(said));
        const outcome = await gated(gate, name, args, execute, { call_id: id, park: false, report, ...options, step });
        const stored = (outcome.output as unknown as string | null) ?? "This call has already run.";
        const answer = outcome.replayed ? new ToolMessage({ content: stored, tool_call_id: id, name }) : outcome.output;
        const [message, text] = [messageOf(answer), outcome.request.feedback];
        if (message && text) {
          const { content } = message;
          message.content = typeof content === "string" ? `${content}\n\n${text}` : [...content, { type: "text", text }];
        }
        if (message) briefing.note(outcome.request, message.text);
        return answer;
      } catch (error) {
        // Rethrown, a tool's own error would end the run, which without middleware it does not.
        if (isGraphBubbleUp(error) || error instanceof Unreported || request.runtime.signal?.aborted) throw error;
        const content = error instanceof NotRun ? error.message : String(error);
        return new ToolMessage({ content, tool_call_id: id, name, status: "error" });
      }
    },
  });
}

function said({ type, text }: BaseMessage): Message[] {
  return type === "human" ? [["user", text]] : type === "ai" ? [["model", text]] : type === "tool" ? [["tool", text]] : [];
}

/** Finds the tool's message, which a command carries in its update. */
function messageOf(answer: unknown): ToolMessage | undefined {
  const messages = (answer as { update?: { messages?: unknown } }).update?.messages;
  return [answer, messages].flat().filter((m) => ToolMessage.isInstance(m)).at(-1);
}

function report(answer: unknown): Result {
  const message = messageOf(answer);
  return { ok: message?.status !== "error", output: message?.content };
}
