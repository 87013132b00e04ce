import { randomUUID } from "node:crypto";
import { after, Api, defaultLeaseSecs, newReport, requestPath } from "./api.js";
import { credentials } from "./credentials.js";
import { buildCall } from "./details.js";
import { NotRun } from "./errors.js";
import { Reviews } from "./reviews.js";
import { forModel, Run } from "./run.js";
import type { Action, Claim, Details, Json, Options, Outcome, Request, Steering, Waiting } from "./types.js";

export interface Settings {
  /** By default FERMATA_URL and FERMATA_TOKEN, then the local agent of `fermata serve`. */
  url?: string;
  token?: string;
  /** How long an outage is retried. A wait outlasts any that ends before its request's deadline. */
  retryMs?: number;
}

/** One agent's connection to a gate. */
export class Fermata {
  readonly #api: Api;
  readonly reviews: Reviews;

  constructor(settings: Settings = {}) {
    const { url, token } = credentials(settings.url, settings.token);
    this.#api = new Api(url, token, settings.retryMs ?? 10_000);
    this.reviews = new Reviews(this.#api);
  }

  /** Gates a function, which then throws `NotRun` instead of running unapproved. Only its first argument is shown. */
  wrap<P extends object, R extends unknown[], T>(
    name: string, action: (parameters: P, ...rest: R) => T | Promise<T>, options?: Options<P, T>,
  ): (parameters: P, ...rest: R) => Promise<T> {
    return async (parameters, ...rest) => (await this.run(name, parameters, (p) => action(p, ...rest), options)).output;
  }

  /** Like `wrap`, for a function that a model calls: refusals and edits come back as text. */
  tool<P extends object, R extends unknown[], T>(
    name: string, action: (parameters: P, ...rest: R) => T | Promise<T>, options?: Options<P, T>,
  ): (parameters: P, ...rest: R) => Promise<T | string> {
    return (parameters, ...rest) =>
      this.run(name, parameters, (p) => action(p, ...rest), options).then(forModel, (error: unknown) => {
        if (error instanceof NotRun) return error.message;
        throw error;
      });
  }

  /**
   * Proposes a call, waits, and calls `action` at most once, with the approved parameters.
   * Under an `idempotency_key`, a call that has already succeeded gives its stored result instead.
   */
  async run<P extends object, T>(tool: string, parameters: P, action: Action<P, T>, options: Options<P, T> = {}): Promise<Outcome<T>> {
    return new Run(this.#api, action, options).start(buildCall(tool, parameters, options), parameters);
  }

  /** Does the rest of `run` for a held request, in any process. */
  resume<T, P extends object = Json>(id: string, action: Action<P, T>, options: Steering<P, T> = {}): Promise<Outcome<T>> {
    return new Run(this.#api, action, options).resume(id);
  }

  /** Puts a call to the gate without waiting. If its state is `allowed`, run it; it needs no claim. */
  async propose(tool: string, parameters: object, details: Details = {}): Promise<Request> {
    return this.#api.propose(buildCall(tool, parameters, details));
  }

  get(id: string): Promise<Request> {
    return this.#api.get(id);
  }

  /** Returns the request once it is not pending, or after the timeout. This claims nothing. */
  async wait(id: string, { timeoutMs, signal }: Waiting = {}): Promise<Request> {
    const end = after(timeoutMs);
    let request = await this.#api.get(id, signal);
    while (request.state === "pending" && Date.now() < end) request = await this.#api.poll(request, end, signal);
    return request;
  }

  /** Takes an approval for the length of a lease. The same token renews it, so pass a claim to renew that. */
  claim(id: string, { token = randomUUID(), leaseSecs = defaultLeaseSecs }: Partial<Claim> = {}): Promise<Claim> {
    return this.#api.claim(id, token, leaseSecs);
  }

  /** Reports how a claimed call went. */
  result(claim: Claim, ok: boolean, output?: unknown): Promise<Request> {
    return this.#api.report(claim.request.id, newReport({ ok, output }, claim.token));
  }

  /** Withdraws a request that has not been claimed. That is final. */
  cancel(id: string): Promise<Request> {
    return this.#api.request("POST", requestPath(id, "/cancel"));
  }

  /** Calls a JSON route that has no method of its own, with the same retries. */
  send(method: string, path: string, body?: unknown): Promise<unknown> {
    return this.#api.send(method, path, body);
  }
}
