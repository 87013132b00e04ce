/** A JSON object. An integer that a `number` cannot hold is a `bigint`. */
export type Json = Record<string, unknown>;

export type Risk = "auto" | "low" | "medium" | "high" | "critical";

export type State =
  | "allowed" | "denied" | "pending" | "approved" | "rejected" | "skipped"
  | "cancelled" | "timed_out" | "executing" | "completed" | "failed" | "unknown";

/** What the agent knew, for the approver. */
export interface ContextWindow {
  reasoning?: string;
  relevant_tool_outputs?: unknown[];
  risk_justification?: string;
  conversation_snippet?: string;
  original_user_request?: string;
}

/** The optional fields of a call, named as in the HTTP API. They can only make the gate stricter. */
export interface Details {
  description?: string;
  param_summary?: string;
  execution_id?: string;
  idempotency_key?: string;
  call_id?: string;
  labels?: Record<string, string>;
  environment?: "dev" | "staging" | "prod";
  workspace?: { cwd?: string; root?: string; home?: string };
  risk_level?: Risk;
  action_type?: string;
  blast_radius?: "single" | "service" | "account";
  always_ask?: boolean;
  proposed_by?: Record<string, string>;
  delegation_chain?: Record<string, string>[];
  delegated_by?: string;
  context_window?: ContextWindow;
  deadline?: string;
  timeout_secs?: number;
  fallback_on_timeout?: "auto_deny" | "escalate" | "auto_approve";
  fallback_on_reject?: "notify" | "rollback" | "log_only";
  escalation_chain?: string[];
  modification_allowed?: boolean;
  checkpoint?: unknown;
}

export interface Call extends Omit<Details, "description"> {
  action: { tool_name: string; description?: string };
  parameters: Json;
}

export interface Result {
  ok: boolean;
  output?: unknown;
  /** The call had an output, which the gate does not have exactly. */
  withheld?: boolean;
}

export interface Report extends Result {
  claim_token: string;
}

/** The gate's record of a call, with the parameters as last edited. */
export interface Request extends Call {
  id: string;
  state: State;
  revision: number;
  quorum: number;
  effects: { action: string; target?: string }[];
  /** What the gate looked up about a held call, the worst first. */
  findings?: { text: string }[];
  reason: string;
  /** Words for the model: why the call did not run, or who edited it. */
  feedback?: string;
  decided_by?: string;
  lifted_by?: string;
  /** True for an allowed call that has a key and changes something. `run` claims it first. */
  needs_claim?: boolean;
  expires_at?: string;
  updated_at: string;
  result?: Result;
  undo?: Result;
}

/** Leave to run `request.parameters` once. */
export interface Claim {
  request: Request;
  token: string;
  leaseSecs: number;
}

export interface Waiting {
  /** By default, a wait lasts until the request is settled. */
  timeoutMs?: number;
  /** Ends the wait. The request stays open. */
  signal?: AbortSignal;
}

/** How this process waits for a call and runs it. */
export interface Steering<P = Json, T = unknown> extends Waiting {
  /** The silence after which the gate calls the outcome unknown. */
  leaseSecs?: number;
  /** Called when the call has to wait, and when its request changes. */
  onHeld?: (request: Request) => unknown;
  /** Called after a failure, or after a rejection whose fallback is rollback. */
  undo?: (parameters: P) => unknown;
  /** Turns what the function returned into whether it worked and the JSON to keep. */
  report?: (output: T) => Result;
  /** Tells an error by which a framework suspends the function, to call it again later. */
  suspends?: (error: unknown) => boolean;
}

export type Options<P = Json, T = unknown> = Details & Steering<P, T>;

/** Carries out a call. It must act on the parameters that it is given, which a person may have edited. */
export type Action<P, T> = (parameters: P) => T | Promise<T>;

/** A call that has run. */
export interface Outcome<T> {
  output: T;
  request: Request;
  /** It ran earlier, and `output` is the JSON that the gate kept of that. */
  replayed: boolean;
}
