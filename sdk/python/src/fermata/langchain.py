"""Gate every tool of a LangChain agent."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from . import AsyncFermata, Fermata, NotRun, Options
from ._api import Api
from ._context import Briefing, Message
from ._options import derived_key
from ._records import Json
from ._transport import AsyncTransport, Transport, block
from .langgraph import _run_step

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["FermataMiddleware"]

_Answer = ToolMessage | Command[Any]


class FermataMiddleware(AgentMiddleware[Any, Any, Any]):
    """Puts each tool call to the gate. List it last, so that nothing changes a call after its approval.

    A held call waits in place. With ``park`` and a checkpointer it interrupts the agent instead, and
    ``fermata.langgraph.resume`` wakes that. Refusals and edits reach the model in the tool's message.
    Unless ``context`` is false, the approver sees the user's request, the model's reason and recent tool output.
    """

    def __init__(
        self, gate: Fermata | AsyncFermata, *, park: bool = False, context: bool = True, **options: "Unpack[Options]"
    ) -> None:
        url, token, retry = gate._api.transport.url, gate._api.transport.token, gate._api.retry
        self._blocking, self._async = Api(Transport(url, token), retry), Api(AsyncTransport(url, token), retry)
        self._park, self._options, self._briefing = park, options, Briefing(context)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Answer]) -> _Answer:
        return block(self._gate(self._blocking, request, handler))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Answer]]
    ) -> _Answer:
        return await self._gate(self._async, request, handler)

    async def _gate(self, api: Api, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> _Answer:
        call = request.tool_call
        name, call_id = call["name"], call["id"] or ""

        def execute(approved: Json) -> Any:
            return handler(request.override(tool_call={**call, "args": approved}))

        options: Options = {"call_id": call_id, "report": _report, **self._options}
        options = self._briefing.add(options, _conversation(request.state))
        # Models repeat call ids, or give none.
        step = derived_key(call_id, call["args"])
        try:
            outcome = await _run_step(api, name, call["args"], execute, step, self._park, options)
        except NotRun as refusal:
            return ToolMessage(str(refusal), tool_call_id=call_id, name=name, status="error")
        answer: _Answer = outcome.output
        if outcome.replayed:
            answer = ToolMessage(outcome.output or "This call has already run.", tool_call_id=call_id, name=name)
        if note := outcome.request.feedback:
            for message in _messages(answer):
                content = message.content
                message.content = f"{content}\n\n{note}" if isinstance(content, str) else [*content, note]
        for message in _messages(answer):
            self._briefing.note(outcome.request, message.text)
        return answer


def _conversation(state: Any) -> Iterator[Message]:
    for message in state.get("messages", []) if isinstance(state, Mapping) else getattr(state, "messages", []):
        if isinstance(message, HumanMessage):
            yield "user", message.text
        elif isinstance(message, AIMessage):
            yield "model", message.text
        elif isinstance(message, ToolMessage):
            yield "tool", message.text


def _messages(answer: _Answer) -> list[ToolMessage]:
    if isinstance(answer, ToolMessage):
        return [answer]
    update = answer.update.get("messages", []) if isinstance(answer.update, dict) else []
    return [message for message in update if isinstance(message, ToolMessage)][-1:]


def _report(answer: _Answer) -> tuple[bool, Any]:
    return next(((message.status != "error", message.content) for message in _messages(answer)), (True, None))
