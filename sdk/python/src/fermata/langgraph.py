"""Gate a step of a LangGraph node, parking the graph while people decide."""

from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.pregel import Pregel
from langgraph.types import Command, StateSnapshot, interrupt

from . import AsyncFermata, Fermata, Options, Outcome
from ._api import Api
from ._options import build_call, derived_key
from ._records import Json, T
from ._run import Run
from ._transport import block

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["agated", "aresume", "gated", "resume"]


def gated(
    gate: Fermata,
    tool: str,
    parameters: Mapping[str, Any],
    function: Callable[[Json], T],
    *,
    step: str = "",
    **options: "Unpack[Options]",
) -> Outcome[T]:
    """``gate.run`` for a node of a graph with a checkpointer. A held call interrupts the graph.

    When the node runs again it finds the same request, and a call that has run gives its stored result.
    A node that uses one tool several times must give each use its own ``step``.
    """
    return block(_run_step(gate._api, tool, parameters, function, step, True, options))


async def agated(
    gate: AsyncFermata,
    tool: str,
    parameters: Mapping[str, Any],
    function: Callable[[Json], Awaitable[T]],
    *,
    step: str = "",
    **options: "Unpack[Options]",
) -> Outcome[T]:
    """``gated`` for an async node. LangGraph needs Python 3.11 for that."""
    return await _run_step(gate._api, tool, parameters, function, step, True, options)


async def _run_step(
    api: Api,
    tool: str,
    parameters: Mapping[str, Any],
    function: Callable[[Json], Any],
    step: str,
    park: bool,
    options: Options,
) -> Outcome[Any]:
    config = get_config()["configurable"]
    thread = str(config.get("thread_id", ""))
    # The namespace holds the task's id, which is new for each visit to a node and the same when it runs again.
    key = derived_key(thread, config["checkpoint_ns"], tool, step)
    call = {"execution_id": thread, "idempotency_key": key, **build_call(tool, parameters, options)}
    if park:
        request = await api.propose(call)
        # LangGraph hands out resume values by position. So a call that was ever held interrupts exactly once on each
        # run of its node, or a spare value would answer the node's next interrupt. The value itself decides nothing.
        if request.get("quorum"):
            interrupt({"fermata": request.id, "tool": tool})
    return await Run(api, function, options, suspensions=(GraphBubbleUp,)).start(call, parameters)


def resume(gate: Fermata, graph: Pregel[Any, Any, Any, Any], config: RunnableConfig) -> Any:
    """Wake a parked thread as its decisions come, until it is parked on none. Return the graph's last output."""
    woken: set[str] = set()
    output = (state := graph.get_state(config)).values
    while parked := _parked(state, woken):
        output = graph.invoke(block(_next_decisions(gate._api, parked, woken)), config)
        state = graph.get_state(config)
    return output


async def aresume(gate: AsyncFermata, graph: Pregel[Any, Any, Any, Any], config: RunnableConfig) -> Any:
    """``resume`` for an async graph."""
    woken: set[str] = set()
    output = (state := await graph.aget_state(config)).values
    while parked := _parked(state, woken):
        output = await graph.ainvoke(await _next_decisions(gate._api, parked, woken), config)
        state = await graph.aget_state(config)
    return output


def _parked(state: StateSnapshot, woken: set[str]) -> dict[str, str]:
    """Return the requests that a thread waits for, by interrupt. A task that has finished still lists its old one."""
    return {
        i.id: i.value["fermata"]
        for i in state.interrupts
        if isinstance(i.value, dict) and "fermata" in i.value and i.id + i.value["fermata"] not in woken
    }


async def _next_decisions(api: Api, parked: dict[str, str], woken: set[str]) -> Command[Any]:
    timeout = None if len(parked) == 1 else 1 / len(parked)
    while True:
        states = {name: (await api.wait(request_id, timeout)).state for name, request_id in parked.items()}
        if decided := {name: state for name, state in states.items() if state != "pending"}:
            woken.update(name + parked[name] for name in decided)
            return Command(resume=decided)
