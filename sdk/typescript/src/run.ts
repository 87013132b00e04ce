import { randomUUID } from "node:crypto";
import { after, type Api, backoff, defaultLeaseSecs, moment, newReport, requestPath } from "./api.js";
import { asApproved } from "./details.js";
import { NotRun, Pending, Problem, Refused, Unreported } from "./errors.js";
import { stringify } from "./json.js";
import type { Action, Call, Outcome, Report, Request, Result, Steering } from "./types.js";

const open = (r: Request): boolean => r.state === "pending" || r.state === "approved";
const onlyReads = (r: Request): boolean => r.effects.length > 0 && r.effects.every((e) => e.action === "read");
const taken = (r: Request): boolean => ["executing", "completed", "failed", "unknown"].includes(r.state);
// The error goes whole, since the gate could not mask a secret that a cut went through.
const failure = (error: unknown): Result => ({ ok: false, output: { error: String(error) } });
const ignore = (): undefined => undefined;

/** A call runs once under its key, but for a read whose output the gate does not have. */
function mayRun(request: Request): boolean {
  const { result } = request;
  return !result || (onlyReads(request) && !(result.ok && "output" in result));
}

/** Returns the output, followed by who edited the call, if anyone did. */
export function forModel<T>({ output, request }: Outcome<T>): T | string {
  return request.feedback ? `${typeof output === "string" ? output : stringify(output)}\n\n${request.feedback}` : output;
}

/** One attempt to run a function: at most once, and only as the gate lets it. */
export class Run<P, T> {
  /** One for all tries, so that a claim whose answer was lost is found again. */
  readonly #token = randomUUID();
  readonly #end: number;
  readonly #leaseSecs: number;
  #claimed = false;

  constructor(readonly api: Api, readonly action: Action<P, T>, readonly options: Steering<P, T>) {
    this.#end = after(options.timeoutMs);
    this.#leaseSecs = Math.max(1, Math.floor(options.leaseSecs ?? defaultLeaseSecs));
  }

  async start(call: Call, given: object): Promise<Outcome<T>> {
    for (;;) {
      let request = await this.api.propose(call, this.options.signal);
      if (request.needs_claim) {
        // Another attempt may have the same answer. The claim picks one, and judges the call again.
        request = await this.#claim(request, call);
        if (!this.#claimed) continue;
        if (request.quorum > 0) return this.#conclude(request, given);
      }
      // The gate keeps only a masked excerpt of an allowed call.
      if (request.state === "allowed" ? mayRun(request) : request.state === "executing" && this.#claimed) {
        return this.#perform(request, asApproved(given, call.parameters) as P);
      }
      request = await this.#acquire(request);
      // Without a key, an approval that another attempt used is not this one's.
      if (this.#claimed || call.idempotency_key || !taken(request)) return this.#conclude(request, given);
    }
  }

  async resume(id: string): Promise<Outcome<T>> {
    const request = await this.api.get(id, this.options.signal);
    if (request.state === "allowed" && !request.result) {
      throw new NotRun(`Not run: request ${request.id.slice(0, 8)} was never held, so only its proposer can run it.`);
    }
    return this.#conclude(await this.#acquire(request), {});
  }

  /** Waits until the request is no longer open, and claims it if it can. */
  async #acquire(request: Request): Promise<Request> {
    const { signal, onHeld } = this.options;
    const pause = backoff(signal);
    for (let shown; open(request); ) {
      if (request.state === "approved") request = await this.#claim(request);
      if (!open(request)) break;
      if (shown !== request.state + request.updated_at) await onHeld?.(request);
      shown = request.state + request.updated_at;
      if (Date.now() >= this.#end) throw new Pending(request);
      if (request.state === "pending") request = await this.api.poll(request, this.#end, signal);
      else await pause(); // the work is paused
    }
    return request;
  }

  /** Is not aborted half-way, which could use up the approval with nobody left to run the call. */
  async #claim({ id, expires_at }: Request, call?: Call): Promise<Request> {
    try {
      const until = call ? undefined : Math.min(moment(expires_at), this.#end);
      const { request } = await this.api.claim(id, this.#token, this.#leaseSecs, until, call && { call });
      this.#claimed = request.state === "executing";
      return request;
    } catch (error) {
      if (error instanceof Problem && error.status === 409) return this.api.get(id, this.options.signal);
      throw error;
    }
  }

  async #conclude(request: Request, given: object): Promise<Outcome<T>> {
    if (this.#claimed) return this.#perform(request, asApproved(given, request.parameters) as P);
    // Another attempt is running it, and its result is this one's too.
    for (const pause = backoff(this.options.signal); request.state === "executing"; ) {
      if (Date.now() >= this.#end) throw new Pending(request);
      await pause();
      request = await this.api.get(request.id, this.options.signal);
    }
    if (request.result?.ok && !request.result.withheld) return { output: request.result.output as T, request, replayed: true };
    if (request.state === "rejected" && request.fallback_on_reject === "rollback" && !request.undo) {
      await this.#undo(request, request.parameters as P);
    }
    throw new Refused(request);
  }

  async #perform(request: Request, parameters: P): Promise<Outcome<T>> {
    const { signal, report, suspends } = this.options;
    const renew = (): void => {
      // A claim that is lost stays lost, but a late result still counts.
      if (this.#claimed) this.api.claim(request.id, this.#token, this.#leaseSecs).catch(ignore);
    };
    const renewer = setInterval(renew, Math.min(this.#leaseSecs * 250, 3_600_000)).unref();
    let output: T;
    let started = false;
    try {
      signal?.throwIfAborted();
      started = true;
      output = await this.action(parameters);
    } catch (error) {
      if (request.quorum > 0 || (started && !suspends?.(error))) {
        await this.#finish(request, failure(error)).catch(ignore); // the function's own error matters more
        if (started) await this.#undo(request, parameters);
      } else if (this.#claimed) {
        // It never started, or the framework will call it again: a later attempt may claim it.
        await this.api.claim(request.id, this.#token, this.#leaseSecs, undefined, { release: true }).catch(ignore);
      }
      throw error;
    } finally {
      clearInterval(renewer);
    }
    const result = report?.(output) ?? { ok: true, output };
    try {
      return { output, request: await this.#finish(request, result), replayed: false };
    } finally {
      if (!result.ok) await this.#undo(request, parameters);
    }
  }

  async #finish(request: Request, result: Result): Promise<Request> {
    if (request.result) return request;
    if (!(this.#claimed || request.lifted_by || request.idempotency_key)) {
      if (!onlyReads(request)) await this.api.noteOutcome(request.id, result.ok);
      return request; // the gate has no use for the output
    }
    const report: Report = newReport(result, this.#claimed ? this.#token : "");
    try {
      return await this.api.report(request.id, report);
    } catch (cause) {
      throw new Unreported(requestPath(request.id, "/result"), report, cause);
    }
  }

  async #undo(request: Request, parameters: P): Promise<void> {
    if (!this.options.undo) return;
    let result: Result = { ok: true };
    try {
      await this.options.undo(parameters);
    } catch (error) {
      result = failure(error);
      throw error;
    } finally {
      await this.api.report(request.id, newReport(result), "/undo").catch(ignore); // the caller is about to hear of the failure itself
    }
  }
}
