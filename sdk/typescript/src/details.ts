import { AsyncLocalStorage } from "node:async_hooks";
import { createHash } from "node:crypto";
import { parse, stringify } from "./json.js";
import type { Call, Details, Json } from "./types.js";

const ambient = new AsyncLocalStorage<Details>();
const steering = ["timeoutMs", "signal", "leaseSecs", "onHeld", "undo", "report", "suspends"];

/** Adds fields to every call that is proposed inside `work`. A call's own fields win. */
export function withDetails<T>(fields: Details, work: () => T): T {
  return ambient.run({ ...ambient.getStore(), ...fields }, work);
}

/** Returns a call as the gate takes it, sharing nothing with its arguments. */
export function buildCall(tool: string, parameters: object, options: Details): Call {
  const { description, ...fields } = { ...ambient.getStore(), ...options };
  const own = Object.fromEntries(Object.entries(fields).filter(([name]) => !steering.includes(name)));
  return parse(stringify({ ...own, action: { tool_name: tool, description }, parameters })) as Call;
}

/** Returns the approved parameters, keeping each given value that still says the same, such as a date. */
export function asApproved(given: object, approved: Json): Json {
  const originals = new Map<string, unknown>(Object.entries(given));
  return Object.fromEntries(
    Object.entries(approved).map(([name, value]) => {
      const original = originals.get(name);
      return [name, original !== undefined && stringify(original) === stringify(value) ? original : value];
    }),
  );
}

/** Returns an idempotency key that is the same whenever a framework repeats a step. */
export function derivedKey(...parts: unknown[]): string {
  return createHash("sha256").update(stringify(parts)).digest("hex");
}
