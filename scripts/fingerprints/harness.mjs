// Stands in for the parts of DeepSeek Harness that its reviewer imports. A
// release that imports more fails to load, and Node names what is missing.

/** Sends every import of the harness here. @type {import("node:module").ResolveHook} */
export const resolve = (specifier, context, next) =>
  specifier.startsWith("@deepseek-ai/") ? { url: import.meta.url, shortCircuit: true } : next(specifier, context);

export const AUTO_PRESET = "auto";
export const RUN_CODE_NAME = "run_code";
export const deepFreeze = (value) => value;
export const createUserMessage = (message) => ({ role: "user", ...message });

export class BlockAssembler {
  #blocks = [];
  push(chunk) {
    if (chunk.type === "text") this.#blocks.push(chunk);
  }
  blocks() {
    return this.#blocks;
  }
}
