import { setTimeout as sleep } from "node:timers/promises";
import { Problem, Unreachable } from "./errors.js";
import { parse, stringify } from "./json.js";
import type { Call, Claim, Report, Request, Result } from "./types.js";

export const defaultLeaseSecs = 900;
const longPollMs = 25_000; // under the idle limits of common proxies
const attemptMs = 15_000;

/** Returns a pause that is longer each time, with jitter so that a restarted gate's agents do not all return at once. */
export function backoff(signal?: AbortSignal): () => Promise<void> {
  let ceiling = 25;
  return () => {
    ceiling = Math.min(2 * ceiling, 2000);
    return sleep((ceiling * (1 + Math.random())) / 2, undefined, { signal });
  };
}

export const after = (ms = Infinity): number => Date.now() + ms;
export const moment = (timestamp?: string): number => (timestamp ? Date.parse(timestamp) : 0);
export const requestPath = (id: string, verb = ""): string => `/v1/requests/${encodeURIComponent(id)}${verb}`;

interface Patience {
  /** Retry an outage up to this time, if that is longer than usual. */
  until?: number;
  /** How long the gate may keep the first attempt waiting. */
  holdMs?: number;
  signal?: AbortSignal;
}

/** The gate's routes, with retries. Every one of them is safe to repeat. */
export class Api {
  readonly #token: string;

  constructor(readonly url: string, token: string, readonly retryMs: number) {
    this.#token = token;
  }

  async send(method: string, path: string, body?: unknown, { until = 0, holdMs = 0, signal }: Patience = {}): Promise<unknown> {
    const text = body === undefined ? undefined : stringify(body);
    const pause = backoff(signal);
    for (let limit; ; holdMs = 0) {
      try {
        const query = holdMs > 0 ? `?wait=${String(Math.ceil(holdMs))}ms` : "";
        return await this.#attempt(method, path + query, text, attemptMs + Math.max(holdMs, 0), signal);
      } catch (error) {
        limit ??= Math.max(after(this.retryMs), until);
        const askedMs = error instanceof Problem ? error.retryAfterMs : error instanceof Unreachable ? 0 : undefined;
        if (askedMs === undefined || Date.now() >= limit) throw error;
        await sleep(Math.min(askedMs, 5000), undefined, { signal });
      }
      await pause();
    }
  }

  async #attempt(method: string, path: string, body: string | undefined, limitMs: number, signal?: AbortSignal): Promise<unknown> {
    signal?.throwIfAborted();
    const attempt = new AbortController();
    const abort = (): void => { attempt.abort(new Error("no answer in time")); };
    const timer = setTimeout(abort, limitMs);
    signal?.addEventListener("abort", abort);
    let status, text, pause;
    try {
      const headers = { authorization: `Bearer ${this.#token}`, "content-type": "application/json" };
      // A redirect would turn a POST into a GET.
      const answer = await fetch(this.url + path, { method, headers, body, redirect: "manual", signal: attempt.signal });
      [status, text, pause] = [answer.status, await answer.text(), answer.headers.get("retry-after") ?? ""];
    } catch (error) {
      signal?.throwIfAborted();
      throw new Unreachable(this.url, String((error as Error).cause ?? error));
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
    if (status >= 500) throw new Unreachable(this.url, `it answered ${String(status)}`);
    let problem = this.#stranger(status);
    try {
      const value = (text ? parse(text) : null) as { code?: string; detail?: string } | null;
      if (status < 300) return value;
      if (value?.code) problem = new Problem(status, value.code, value.detail ?? "");
    } catch {
      // It is no JSON.
    }
    if (status === 429 && /^\d+$/.test(pause)) problem.retryAfterMs = 1000 * Number(pause);
    throw problem;
  }

  #stranger(status: number): Problem {
    return new Problem(status, "", `${this.url} answered ${String(status)}, and not like a Fermata gate`);
  }

  async request(method: string, path: string, body?: unknown, patience?: Patience): Promise<Request> {
    const answer = (await this.send(method, path, body, patience)) as Partial<Request> | null;
    if (!answer?.id || !answer.state || !answer.parameters) throw this.#stranger(200);
    return answer as Request;
  }

  propose(call: Call, signal?: AbortSignal): Promise<Request> {
    return this.request("POST", "/v1/requests", call, { signal });
  }

  get(id: string, signal?: AbortSignal): Promise<Request> {
    return this.request("GET", requestPath(id), undefined, { signal });
  }

  /** Waits once for a pending request to change, through any outage that ends before its deadline. */
  async poll(request: Request, end: number, signal?: AbortSignal): Promise<Request> {
    const start = Date.now();
    const patience = { until: Math.min(moment(request.deadline), end), holdMs: Math.min(longPollMs, end - start), signal };
    const next = await this.request("GET", requestPath(request.id), undefined, patience);
    // A gate that is shutting down answers early.
    if (next.state === "pending") await sleep(Math.max(0, start + 100 - Date.now()), undefined, { signal });
    return next;
  }

  async claim(id: string, token: string, leaseSecs: number, until?: number, more?: { call?: Call; release?: true }): Promise<Claim> {
    const body = { claim_token: token, lease_secs: leaseSecs, ...more };
    return { request: await this.request("POST", requestPath(id, "/claim"), body, { until }), token, leaseSecs };
  }

  /** Says whether an allowed call worked. Only its execution's report needs that, so it gets one short try. */
  async noteOutcome(id: string, ok: boolean): Promise<void> {
    await this.#attempt("POST", requestPath(id, "/result"), stringify({ ok }), 2000).catch(() => undefined);
  }

  async report(id: string, report: Report, verb = "/result"): Promise<Request> {
    try {
      return await this.request("POST", requestPath(id, verb), report);
    } catch (error) {
      if (!(error instanceof Problem) || !["INVALID", "TOO_LARGE"].includes(error.code)) throw error;
      // The outcome matters more than the output.
      const output = { error: `the gate refused the output: ${error.detail}` };
      return this.request("POST", requestPath(id, verb), { ...report, output });
    }
  }
}

export function newReport({ ok, output }: Result, token = ""): Report {
  let why: string;
  try {
    const size = Buffer.byteLength(stringify(output));
    if (size <= 2 << 20) return { claim_token: token, ok, output: output ?? null };
    why = `the output of ${String(size)} bytes is too large to keep`;
  } catch (error) {
    why = `the output is not JSON: ${String(error)}`;
  }
  // Marked, so that a later attempt does not take this note for what the function returned.
  return { claim_token: token, ok, output: { error: why }, withheld: true };
}
