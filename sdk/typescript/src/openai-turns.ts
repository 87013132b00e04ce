/**
 * Finds the conversation that led to a tool call in the OpenAI Agents SDK.
 *
 * Only a run's state has it. The framework shows that neither to a tool nor to a hook, and tracing may be off.
 * So this wraps one method of `RunState`, which every run calls before each turn, to learn which states exist.
 * It changes nothing in them. If a later version stops calling the method, calls are gated without their context.
 */
import { type AgentInputItem, RunState } from "@openai/agents";

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- the framework's own bound for any run
type State = RunState<unknown, any>;

/** The runs of each `RunContext`. Several can share one, as an agent that is called as a tool does with its caller. */
const runs = new WeakMap<object, WeakRef<State>[]>();
let listening = false;

/** Keeps track of runs from now on. */
export function listen(): void {
  if (listening) return;
  listening = true;
  // eslint-disable-next-line @typescript-eslint/unbound-method -- it is called on a state below
  const original = RunState.prototype.setCurrentAgentSpan;
  RunState.prototype.setCurrentAgentSpan = function (this: State, ...args) {
    const others = (runs.get(this._context) ?? []).filter((run) => run.deref() && run.deref() !== this);
    runs.set(this._context, [...others, new WeakRef(this)]);
    original.apply(this, args);
  };
}

/** Returns the conversation up to the answer that made a call, or nothing if no known run made it. */
export function itemsBefore(context: object, call: object | undefined): AgentInputItem[] {
  // Models repeat call ids, so only the object itself tells whose call this is.
  const madeIt = (state?: State) => state?._lastProcessedResponse?.functions.some(({ toolCall }) => toolCall === call);
  const state = runs.get(context)?.map((run) => run.deref()).find(madeIt);
  // An answer joins the history only after its calls have run.
  return state ? [...state.history, ...(state._lastTurnResponse?.output ?? [])] : [];
}
