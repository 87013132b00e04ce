/** Gate the function tools of the OpenAI Agents SDK. */
import { type AgentInputItem, type FunctionTool, invokeFunctionTool, type RunToolApprovalItem } from "@openai/agents";
import { toSmartString } from "@openai/agents/utils";
import { after } from "./api.js";
import type { Fermata } from "./client.js";
import { Briefing, type Message } from "./context.js";
import { derivedKey } from "./details.js";
import { NotRun } from "./errors.js";
import { parse, stringify } from "./json.js";
import { itemsBefore, listen } from "./openai-turns.js";
import { forModel } from "./run.js";
import type { Json, Options, Result, Waiting } from "./types.js";

/** What `settle` needs of a `RunState`. */
export interface Interrupted {
  getInterruptions(): RunToolApprovalItem[];
  approve(item: RunToolApprovalItem): void;
  history?: AgentInputItem[];
}

/**
 * Puts tools' calls to the gate. Refusals and edits reach the model as the tool's output.
 *
 * A held call waits in place. With `park`, each call interrupts the run instead, and `settle` releases it;
 * that needs an `execution_id` which no other run has. Unless `context` is false, the approver sees the user's
 * request, the model's reason and recent tool output.
 */
export class Approvals {
  readonly #names = new Set<string>();
  readonly #options: Options;
  readonly #park: boolean;
  readonly #briefing: Briefing;

  constructor(readonly gate: Fermata, { park = false, context, ...options }: Options & { park?: boolean; context?: boolean } = {}) {
    if (park && !options.execution_id) throw new TypeError("park needs an execution_id");
    [this.#park, this.#options, this.#briefing] = [park, options, new Briefing(context)];
    if (this.#briefing.enabled) listen();
  }

  /** Returns a gated copy of a tool. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- the framework's own bound for any function tool
  tool<T extends FunctionTool<any, any, any>>(tool: T): T {
    this.#names.add(tool.name);
    const invoke: FunctionTool["invoke"] = async (context, input, details) => {
      const parameters = parseArguments(input);
      if (!parameters) return "Not run: the arguments must be a JSON object.";
      const own = { signal: details?.signal, ...this.#callOptions(tool.name, details?.toolCall?.callId, parameters) };
      const action = (approved: Json): Promise<unknown> => invokeFunctionTool({ tool, runContext: context, input: stringify(approved), details });
      const conversation = itemsBefore(context, details?.toolCall).flatMap(said);
      try {
        const outcome = await this.gate.run(tool.name, parameters, action, this.#briefing.add(own, conversation));
        const output = forModel(outcome);
        this.#briefing.note(outcome.request, textOf(output));
        return output;
      } catch (error) {
        if (error instanceof NotRun) return error.message;
        throw error;
      }
    };
    const interrupts: FunctionTool["needsApproval"] = async (...call) => {
      if (!(await tool.needsApproval(...call))) return true;
      throw new TypeError(`${tool.name} has its own needsApproval, which settle would answer; use a rule instead`);
    };
    // The timeout applies inside, so that the wait for a person does not count.
    return { ...tool, invoke, timeoutMs: undefined, needsApproval: this.#park ? interrupts : tool.needsApproval };
  }

  /**
   * Proposes an interrupted run's calls, and waits for them. True means that all are settled: run it again.
   * Refused calls are released too. Their tools then give the model the reason, and run nothing.
   */
  async settle(state: Interrupted, { timeoutMs, signal }: Waiting = {}): Promise<boolean> {
    const items = state.getInterruptions().filter((item) => this.#park && this.#names.has(item.name ?? ""));
    const held = [];
    for (const { name = "", arguments: input = "", rawItem } of items) {
      const parameters = parseArguments(input);
      const id = "callId" in rawItem ? rawItem.callId : undefined;
      if (!parameters) continue;
      held.push(await this.gate.propose(name, parameters, this.#briefing.add(this.#callOptions(name, id, parameters), state.history?.flatMap(said) ?? [])));
    }
    const end = after(timeoutMs);
    for (const { id } of held.filter((request) => request.state === "pending")) {
      if ((await this.gate.wait(id, { timeoutMs: end - Date.now(), signal })).state === "pending") return false;
    }
    for (const item of items) state.approve(item);
    return items.length > 0;
  }

  #callOptions(name: string, id: string | undefined, parameters: Json): Options {
    const key = this.#park && { idempotency_key: derivedKey(this.#options.execution_id, name, id, parameters) };
    return { call_id: id, report, ...this.#options, ...key };
  }
}

function said(item: AgentInputItem): Message[] {
  if (item.type === "function_call_result") return [["tool", textOf(item.output)]];
  if ("role" in item && item.role === "user") return [["user", textOf(item.content)]];
  const fromModel = item.type === "reasoning" || ("role" in item && item.role === "assistant");
  return fromModel && item.content.length > 0 ? [["model", textOf(item.content)]] : [];
}

/** Returns the text of a message's parts, or the text that a tool's output has in the conversation. */
function textOf(content: unknown): string {
  const parts = [content].flat() as ({ type?: unknown; text?: unknown } | null | undefined)[];
  const typed = parts.length > 0 && parts.every((part) => /^((in|out)put_)?(text|image|file|audio|refusal)$/.test(String(part?.type)));
  return typed ? parts.map((part) => (typeof part?.text === "string" ? part.text : "")).join("") : toSmartString(content);
}

function parseArguments(input: string): Json | undefined {
  try {
    const value = parse(input || "{}");
    return typeof value === "object" && value && !Array.isArray(value) ? (value as Json) : undefined;
  } catch {
    return undefined;
  }
}

/** By default the framework catches a tool's error or timeout, and returns text that starts like this. */
function report(output: unknown): Result {
  return { ok: !(typeof output === "string" && /^(An error occurred while running the tool\.|Tool '.*' timed out after )/.test(output)), output };
}
