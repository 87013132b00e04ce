import { stringify } from "./json.js";
import type { Report, Request } from "./types.js";

/** Any error of this package. */
export class FermataError extends Error {
  override name = this.constructor.name;
}

/** The function was not called. The message is fit to give to a model. */
export class NotRun extends FermataError {}

/** The gate gave no answer. A change that was asked for may or may not have been made. */
export class Unreachable extends NotRun {
  constructor(url: string, why: string) {
    super(`Not run: Fermata cannot be reached at ${url} (${why}). Tell the user, and try again later.`);
  }
}

/** The gate refused what it was sent. `code` is the API's, such as `PAUSED`. */
export class Problem extends NotRun {
  /** When a gate that is only busy may be asked again. */
  retryAfterMs?: number;

  constructor(readonly status: number, readonly code: string, readonly detail: string) {
    super(`Not run: ${detail}.`);
  }
}

/** The wait has ended and the request is still open. The same call joins it later. */
export class Pending extends NotRun {
  constructor(readonly request: Request) {
    super(`Request ${request.id.slice(0, 8)} is pending, not run: do other work and try the same call again.`);
  }
}

function refusal({ id, state, result, feedback }: Request): string {
  if (result?.withheld) return `Not run again: this call already ran and ${result.ok ? "succeeded" : "failed"}, but its output was not kept.`;
  if (result?.ok === false) return `Not run again: this call already ran and failed, with ${stringify(result.output).slice(0, 2000)}`;
  return feedback ?? `Not run: request ${id.slice(0, 8)} is ${state}.`;
}

/** The request does not let the call run. `request.state` says why. */
export class Refused extends NotRun {
  constructor(readonly request: Request) {
    super(refusal(request));
  }
}

/**
 * The function ran, but the gate did not take its result. Do not run it again.
 * Send it later: `gate.send("POST", error.path, error.report)`.
 */
export class Unreported extends FermataError {
  constructor(readonly path: string, readonly report: Report, cause: unknown) {
    super("The call ran, but its result was not recorded.", { cause });
  }
}
