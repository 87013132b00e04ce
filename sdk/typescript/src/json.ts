import { randomUUID } from "node:crypto";

/** `JSON.parse`, but an integer that a `number` would round becomes a `bigint`. */
export function parse(text: string): unknown {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  // Node.js 20 shows a reviver no source text, so such integers pass as strings under a mark that no input has.
  const mark = randomUUID();
  const marked = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) =>
    /^-?[1-9]\d*$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token,
  );
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

/** `JSON.stringify`, but it writes a `bigint`, and throws for a value that would be shown as something else. */
export function stringify(value: unknown): string {
  const mark = randomUUID();
  const text = JSON.stringify(value ?? null, (key, item: unknown) => {
    if (typeof item === "bigint") return mark + item.toString();
    const lost = typeof item === "function" || typeof item === "symbol" || item instanceof Map || item instanceof Set;
    if (lost || item instanceof RegExp || (typeof item === "number" && !Number.isFinite(item))) {
      throw new TypeError(`the value of "${key}" has no form in JSON`);
    }
    return item;
  });
  return text.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
}
