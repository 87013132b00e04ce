"""Finds the conversation that led to a tool call in the OpenAI Agents SDK.

The framework shows a tool only the run's first input. It shows the rest to an agent's hooks, so this listens there.
"""

import weakref
from typing import Any

from agents import Agent, AgentHooks, ModelResponse, RunContextWrapper
from agents.tool_context import ToolContext

# The latest turn of each run: what the model was given, and then what it answered. The outer key is the id of the
# run's usage, which a tool's context shares with its run. The inner one is the id of the run's own context, since an
# agent that is called as a tool shares the usage too.
_turns: dict[int, dict[int, list[Any]]] = {}


def listen(agent: object) -> None:
    """Keep an agent's turns from now on. Its own hooks go on working."""
    if isinstance(agent, Agent) and not isinstance(agent.hooks, _Listener):
        agent.hooks = _Listener(agent.hooks or AgentHooks())


def items_before(call: ToolContext[Any]) -> list[Any]:
    """Return the conversation up to the answer that made a call, or only the run's input if that was not heard."""
    for turn in list(_turns.get(id(call.usage), {}).values()):
        # Models repeat call ids, so only the object itself tells whose call this is.
        if any(item is call.tool_call for item in turn):
            # Where the provider stores the conversation, a later turn lacks the user's request.
            return [*call.turn_input, *turn]
    return call.turn_input


class _Listener(AgentHooks):
    """Keeps each turn, and passes everything on to the hooks that the agent had."""

    _own: Any = None

    def __init__(self, own: AgentHooks) -> None:
        self._own = own
        for name in dir(AgentHooks):
            if name.startswith("on_") and name not in vars(_Listener):
                setattr(self, name, getattr(own, name))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    async def on_llm_start(
        self, context: RunContextWrapper[Any], agent: Agent[Any], system_prompt: str | None, input_items: list[Any]
    ) -> None:
        await self._own.on_llm_start(context, agent, system_prompt, input_items)
        _turns_of(context)[id(context)] = list(input_items)

    async def on_llm_end(self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse) -> None:
        await self._own.on_llm_end(context, agent, response)
        _turns_of(context).setdefault(id(context), []).extend(response.output)


def _turns_of(context: RunContextWrapper[Any]) -> dict[int, list[Any]]:
    if (key := id(context.usage)) not in _turns:
        _turns[key] = {}
        weakref.finalize(context.usage, _turns.pop, key, None)
    return _turns[key]
