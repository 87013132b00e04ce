// Models that make their calls and then repeat what the tools said, so that the examples need no key.
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { Usage } from "@openai/agents";

export class ScriptedChatModel extends BaseChatModel {
  /** @param {{name: string, args: Record<string, unknown>}[]} calls */
  constructor(calls) {
    super({});
    this.calls = calls.map((call, i) => ({ ...call, id: `call_${i}` }));
  }

  _llmType() {
    return "scripted";
  }

  bindTools() {
    return this;
  }

  /** @param {import("@langchain/core/messages").BaseMessage[]} messages */
  async _generate(messages) {
    const text = messages.filter((m) => ToolMessage.isInstance(m)).map((m) => m.text).join("\n");
    return { generations: [{ text, message: new AIMessage({ content: text, tool_calls: text ? [] : this.calls }) }] };
  }
}

/**
 * @param {string} name
 * @param {object} args
 * @returns {import("@openai/agents").Model}
 */
export function scriptedModel(name, args) {
  return {
    async getResponse({ input }) {
      const last = typeof input === "string" ? undefined : input.at(-1);
      const usage = new Usage();
      if (last?.type !== "function_call_result") {
        return { usage, output: [{ type: "function_call", callId: "call_0", name, arguments: JSON.stringify(args) }] };
      }
      const text = JSON.stringify(last.output);
      return { usage, output: [{ type: "message", role: "assistant", status: "completed", content: [{ type: "output_text", text }] }] };
    },
    getStreamedResponse() {
      throw new Error("this model does not stream");
    },
  };
}
