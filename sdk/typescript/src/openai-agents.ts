/** Gate the function tools of the OpenAI Agents SDK. */
import type { FunctionTool, RunToolApprovalItem } from "@openai/agents";
import { after } from "./api.js";
import type { Fermata } from "./client.js";
import { derivedKey } from "./details.js";
import { parse, stringify } from "./json.js";
import type { Json, Options, Result, Waiting } from "./types.js";

/** What `settle` needs of a `RunState`. */
export interface Interrupted {
  getInterruptions(): RunToolApprovalItem[];
  approve(item: RunToolApprovalItem): void;
}

/**
 * Puts tools' calls to the gate. Refusals and edits reach the model as the tool's output.
 *
 * A held call waits in place. With `park`, each call interrupts the run instead, and `settle` releases it;
 * that needs an `execution_id` which no other run has.
 */
export class Approvals {
  readonly #names = new Set<string>();
  readonly #options: Options;
  readonly #park: boolean;

  constructor(readonly gate: Fermata, { park = false, ...options }: Options & { park?: boolean } = {}) {
    if (park && !options.execution_id) throw new TypeError("park needs an execution_id");
    [this.#park, this.#options] = [park, options];
  }

  /** Returns a gated copy of a tool. */
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- the framework's own bound for any function tool
  tool<T extends FunctionTool<any, any, any>>(tool: T): T {
    this.#names.add(tool.name);
    const invoke: FunctionTool["invoke"] = async (context, input, details) => {
      const parameters = parseArguments(input);
      if (!parameters) return "Not run: the arguments must be a JSON object.";
      const options = { signal: details?.signal, ...this.#callOptions(tool.name, details?.toolCall?.callId, parameters) };
      const action = (approved: Json): Promise<unknown> => tool.invoke(context, stringify(approved), details);
      return this.gate.tool(tool.name, action, options)(parameters);
    };
    const interrupts: FunctionTool["needsApproval"] = async (...call) => {
      if (!(await tool.needsApproval(...call))) return true;
      throw new TypeError(`${tool.name} has its own needsApproval, which settle would answer; use a rule instead`);
    };
    return { ...tool, invoke, needsApproval: this.#park ? interrupts : tool.needsApproval };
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
      if (parameters) held.push(await this.gate.propose(name, parameters, this.#callOptions(name, id, parameters)));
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

function parseArguments(input: string): Json | undefined {
  try {
    const value = parse(input || "{}");
    return typeof value === "object" && value && !Array.isArray(value) ? (value as Json) : undefined;
  } catch {
    return undefined;
  }
}

/** By default the framework catches a tool's error, and returns text that starts like this. */
function report(output: unknown): Result {
  return { ok: !(typeof output === "string" && output.startsWith("An error occurred while running the tool.")), output };
}
