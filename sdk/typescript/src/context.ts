/** What an adapter tells the approver about the conversation. */
import { buildCall, derivedKey } from "./details.js";
import type { ContextWindow, Details, Request } from "./types.js";

/** Who said what. A conversation is a list of these, oldest first. */
export type Message = [role: "user" | "model" | "tool", text: string];

const maxText = 2000;
const maxOutputs = 3;
const maxShowable = 1000;

/**
 * Picks the user's request, the model's reason and recent tool output from a conversation.
 *
 * The gate masks the secrets that it recognises. It cannot recognise all, so an output is passed on only if it is
 * known to come from a call that read no credentials.
 */
export class Briefing {
  readonly #showable = new Set<string>();

  constructor(readonly enabled = true) {}

  /** Remembers what a call returned. */
  note(request: Request, output: string): void {
    if (this.enabled && request.effects.every((effect) => effect.action !== "credentials")) this.#showable.add(derivedKey(output));
    for (const oldest of this.#showable) {
      if (this.#showable.size <= maxShowable) break;
      this.#showable.delete(oldest);
    }
  }

  /** Returns the options with the context added. What the caller has said there wins. */
  add<T extends Details>(options: T, messages: Message[]): T {
    if (!this.enabled) return options;
    let [request, reason, outputs] = ["", "", new Array<string>()];
    for (const [role, text] of messages) {
      if (role === "user") [request, outputs] = [text, []];
      if (role === "tool") outputs.push(text);
      reason = role === "model" ? text : "";
    }
    const found: ContextWindow = {
      original_user_request: start(request),
      reasoning: start(reason),
      relevant_tool_outputs: outputs.slice(-maxOutputs).filter((text) => this.#showable.has(derivedKey(text))).map(start),
    };
    return { ...options, context_window: { ...found, ...buildCall("", {}, options).context_window } };
  }
}

/** The longest start that is followed by a space, a character of a script that has none, or the comma after a JSON value. */
const cuttable = /^.*(?=[\s\u0e00-\u0eff\u2e80-\ud7ff\uff00-\uffef]|(?<=["}\]]),)/s;

/** Cuts between words or JSON values, since the gate could not mask a secret that a cut went through. */
function start(text: string): string {
  const end = text.length > maxText ? (cuttable.exec(text.slice(0, maxText + 1))?.[0].length ?? 0) : text.length;
  // The password in a URL is told only by the @ after it.
  const kept = /\S/.test(text.charAt(end)) ? text.slice(0, end).replace(/:\/\/[^\s"]*$/, "://") : text.slice(0, end);
  return Buffer.from(kept).toString() + (end < text.length ? " …" : "");
}
