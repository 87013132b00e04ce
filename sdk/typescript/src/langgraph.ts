/** Gate a step of a LangGraph node, parking the graph while people decide. */
import type { RunnableConfig } from "@langchain/core/runnables";
import { Command, getConfig, interrupt, isGraphBubbleUp, type StateSnapshot } from "@langchain/langgraph";
import type { Fermata } from "./client.js";
import { buildCall, derivedKey } from "./details.js";
import type { Action, Options, Outcome } from "./types.js";

export interface StepOptions {
  /** Sets apart the uses of one tool within one node. */
  step?: string;
  /** With false, a held call waits in place, and the graph needs no checkpointer. */
  park?: boolean;
}

/**
 * `gate.run` for a node. A held call interrupts the graph. When the node runs again it finds
 * the same request, and a call that has run gives its stored result.
 */
export async function gated<P extends object, T>(
  gate: Fermata, tool: string, parameters: P, action: Action<P, T>,
  { step = "", park = true, ...own }: Options<P, T> & StepOptions = {},
): Promise<Outcome<T>> {
  const { configurable, signal } = getConfig();
  const { thread_id: thread = "", checkpoint_ns: task } = configurable as { thread_id?: string | number; checkpoint_ns: string };
  // The namespace holds the task's id, which is new for each visit to a node and the same when it runs again.
  const { execution_id = String(thread), idempotency_key = derivedKey(thread, task, tool, step) } = buildCall(tool, {}, own);
  const options = { signal, suspends: isGraphBubbleUp, ...own, execution_id, idempotency_key };
  if (park) {
    const request = await gate.propose(tool, parameters, options);
    // LangGraph hands out resume values by position. So a call that was ever held interrupts exactly once on each
    // run of its node, or a spare value would answer the node's next interrupt. The value itself decides nothing.
    if (request.quorum > 0) interrupt({ fermata: request.id, tool });
  }
  return gate.run(tool, parameters, action, options);
}

/** A compiled graph, or an agent's `graph`. */
export interface Resumable {
  getState(config: RunnableConfig): Promise<StateSnapshot>;
  invoke(input: Command<unknown, never, never>, config: RunnableConfig): Promise<unknown>;
}

/** Wakes a parked thread as its decisions come, until it is parked on none. Returns the graph's last output. */
export async function resume(gate: Fermata, graph: Resumable, config: RunnableConfig): Promise<unknown> {
  const woken = new Set<string>(); // a task that has finished still lists its old interrupt
  for (let output: unknown; ; ) {
    const state = await graph.getState(config);
    const parked = state.tasks
      .flatMap((task) => task.interrupts as { id: string; value?: { fermata?: string } }[])
      .flatMap(({ id, value }) => (value?.fermata && !woken.has(id + value.fermata) ? [{ id, request: value.fermata }] : []));
    if (parked.length === 0) return output ?? state.values;
    const others = new AbortController();
    const signal = config.signal ? AbortSignal.any([config.signal, others.signal]) : others.signal;
    const decided = await Promise.race(
      parked.map(async ({ id, request }) => ({ id, request: await gate.wait(request, { signal }) })),
    ).finally(() => { others.abort(); });
    woken.add(decided.id + decided.request.id);
    output = await graph.invoke(new Command({ resume: { [decided.id]: decided.request.state } }), config);
  }
}
