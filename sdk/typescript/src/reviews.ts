import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { after, type Api, moment } from "./api.js";
import { Problem } from "./errors.js";
import { stringify } from "./json.js";
import type { Waiting } from "./types.js";

/** Documents by path, as they are and as proposed. `null` means absent, which empty is not. */
export type Edits = Record<string, { base: string | Uint8Array | null; proposed: string | Uint8Array | null }>;

export interface ReviewFields {
  execution_id?: string;
  idempotency_key?: string;
  timeout_secs?: number;
}

export interface ReviewItem {
  id: string;
  path: string;
  kind: "hunk" | "create" | "delete" | "rename" | "mode" | "symlink" | "binary";
  state: "pending" | "accepted" | "rejected" | "expired" | "withdrawn";
  diff: string;
  feedback: string;
}

export interface Review {
  id: string;
  state: "pending_review" | "partially_accepted" | "decided" | "applied" | "discarded";
  items: ReviewItem[];
  deadline: string;
  /** A person has let the agent go on with items pending. */
  released?: boolean;
  /** Words for the model: what was not accepted, and why. */
  feedback?: string;
  /** Each document that exists once the accepted items take effect: text if it is UTF-8, else bytes. */
  contents: Map<string, string | Uint8Array>;
}

interface Answer extends Omit<Review, "contents"> {
  pruned?: boolean;
  files: { result_path?: string; result_text?: string; result_b64?: string }[];
}

const maxBody = 32 << 20;
const pollMs = 10_000; // within the time that one attempt may take

const reviewPath = (id: string, rest: string): string => `/v1/reviews/${encodeURIComponent(id)}${rest}`;

const side = (name: string, content: string | Uint8Array | null): object =>
  content instanceof Uint8Array ? { [`${name}_b64`]: Buffer.from(content).toString("base64") } : { [name]: content };

function withContents(answer: Answer): Review {
  // Its contents would read as if every document were deleted.
  if (answer.pruned) throw new Problem(409, "EXPIRED", `retention has removed the contents of review ${answer.id}`);
  const contents: Review["contents"] = new Map();
  for (const { result_path, result_text, result_b64 = "" } of answer.files) {
    if (result_path) contents.set(result_path, result_text ?? Buffer.from(result_b64, "base64"));
  }
  return { ...answer, contents };
}

/** Puts edits to people, who accept or reject them hunk by hunk. The documents need be in no file system. */
export class Reviews {
  readonly #api: Api;

  constructor(api: Api) {
    this.#api = api;
  }

  /** Submits edits, and waits for the outcome. */
  async run(title: string, edits: Edits, fields?: ReviewFields): Promise<Review> {
    return this.wait(await this.submit(title, edits, fields));
  }

  /** Opens a review and returns its id. */
  async submit(title: string, edits: Edits, fields?: ReviewFields): Promise<string> {
    const files = Object.entries(edits).map(([path, { base, proposed }]) => ({ path, ...side("base", base), ...side("proposed", proposed) }));
    const body = { ...fields, execution_id: fields?.execution_id ?? randomUUID(), title, files };
    // The gate would hang up, which looks like an outage.
    if (Buffer.byteLength(stringify(body)) > maxBody) throw new Problem(413, "TOO_LARGE", "the changes come to more than the 32 MiB that a review may be");
    return ((await this.#api.send("POST", "/v1/reviews", body)) as Answer).id;
  }

  /**
   * Returns the review once no item is pending, or after the timeout. It also returns
   * when a person lets the agent go on with items pending, unless `pastRelease` is set.
   */
  async wait(id: string, { timeoutMs, signal, pastRelease = false }: Waiting & { pastRelease?: boolean } = {}): Promise<Review> {
    const end = after(timeoutMs);
    for (let until = 0, holdMs = 0; ; ) {
      const start = Date.now();
      const query = `?contents=true&past_release=${String(pastRelease)}&wait=${String(Math.ceil(holdMs))}ms`;
      const answer = (await this.#api.send("GET", reviewPath(id, query), undefined, { until, signal })) as Answer;
      const pending = answer.items.some((item) => item.state === "pending");
      if (!pending || (answer.released && !pastRelease) || start >= end) return withContents(answer);
      // A gate that is shutting down answers early.
      if (holdMs) await sleep(Math.max(0, start + 100 - Date.now()), undefined, { signal });
      [until, holdMs] = [Math.min(moment(answer.deadline), end), Math.max(0, Math.min(pollMs, end - Date.now()))];
    }
  }

  /** Tells the gate that `review.contents` have been saved. */
  async applied(review: Review): Promise<void> {
    const items = review.items.filter((item) => item.state === "accepted").map((item) => item.id);
    await this.#api.send("POST", reviewPath(review.id, "/applied"), { items });
  }

  /** Withdraws a review that has not been applied. That is final. */
  async discard(id: string): Promise<void> {
    await this.#api.send("POST", reviewPath(id, "/discard"));
  }
}
