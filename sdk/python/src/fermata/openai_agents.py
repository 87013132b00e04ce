"""Gate the function tools of the OpenAI Agents SDK."""

import copy
import inspect
import json
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from agents import AgentBase, FunctionTool, ItemHelpers, RunContextWrapper, RunState
from agents.tool import invoke_function_tool
from agents.tool_context import ToolContext

from . import AsyncFermata, NotRun, Options
from ._api import after
from ._context import Briefing, Message
from ._openai_turns import items_before, listen
from ._options import build_call, derived_key
from ._records import Json

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Approvals"]

# By default the framework catches a tool's exception or timeout, and returns text that starts like this.
_FAILURE = re.compile(r"An error occurred while running the tool\.|Tool '.*' timed out after ")


class Approvals:
    """Puts tools' calls to the gate. Refusals and edits reach the model as the tool's output.

    A held call waits in place. With ``park``, each call interrupts the run instead, and ``settle`` releases it;
    that needs an ``execution_id`` which no other run has. Unless ``context`` is false, the approver sees the user's
    request, the model's reason and recent tool output.
    """

    def __init__(
        self, gate: AsyncFermata, *, park: bool = False, context: bool = True, **options: "Unpack[Options]"
    ) -> None:
        if park and not options.get("execution_id"):
            raise ValueError("park needs an execution_id")
        self._gate, self._park, self._options = gate, park, options
        self._names: set[str] = set()
        self._context, self._briefing = context, Briefing(context)

    def tool(self, tool: FunctionTool) -> FunctionTool:
        """Return a gated copy of a tool."""
        if self._park and tool.needs_approval:
            raise ValueError(f"{tool.name} has its own needs_approval, which settle would answer; use a rule instead")

        async def invoke(context: ToolContext[Any], arguments: str) -> Any:
            if (parameters := _parse(arguments)) is None:
                return "Not run: the arguments must be a JSON object."
            options = self._call_options(tool.name, context.tool_call_id, parameters)
            try:
                outcome = await self._gate.run(
                    tool.name,
                    parameters,
                    lambda given: invoke_function_tool(
                        function_tool=tool, context=context, arguments=json.dumps(given)
                    ),
                    **self._briefing.add(options, _conversation(items_before(context))),
                )
            except NotRun as refusal:
                return str(refusal)
            self._briefing.note(outcome.request, _as_the_model_reads(context, outcome.for_model))
            return outcome.for_model

        async def is_enabled(context: RunContextWrapper[Any], agent: AgentBase[Any]) -> bool:
            # The framework asks this before each turn. It is a tool's only chance to meet its agent that early.
            listen(agent)
            enabled = tool.is_enabled(context, agent) if callable(tool.is_enabled) else tool.is_enabled
            return bool(await enabled if inspect.isawaitable(enabled) else enabled)

        gated = copy.copy(tool)
        gated.on_invoke_tool, gated.needs_approval = invoke, self._park or tool.needs_approval
        gated.timeout_seconds = None  # it applies inside, so that the wait for a person does not count
        if self._context:
            gated.is_enabled = is_enabled
        self._names.add(tool.name)
        return gated

    async def settle(self, state: RunState[Any, Any], timeout: float | None = None) -> bool:
        """Propose an interrupted run's calls, and wait for them. True means that all are settled: run it again.

        Refused calls are released too. Their tools then give the model the reason, and run nothing.
        """
        api, held = self._gate._api, []
        items = [item for item in state.get_interruptions() if self._park and item.name in self._names]
        saved = (
            state.to_json(context_serializer=lambda _: {}) if items else {"original_input": [], "generated_items": []}
        )
        said = [
            *_conversation(saved["original_input"]),
            *_conversation(i["raw_item"] for i in saved["generated_items"]),
        ]
        for item in items:
            if item.name and (parameters := _parse(item.arguments or "")) is not None:
                options = self._briefing.add(self._call_options(item.name, item.call_id or "", parameters), said)
                held.append(await api.propose(build_call(item.name, parameters, options)))
        end = after(timeout)
        for request in held:
            if request.state == "pending" and (await api.wait(request.id, end - after(0))).state == "pending":
                return False
        for item in items:
            state.approve(item)
        return bool(items)

    def _call_options(self, name: str, call_id: str, parameters: Json) -> Options:
        options: Options = {"call_id": call_id, "report": _report, **self._options}
        if self._park:
            options["idempotency_key"] = derived_key(options["execution_id"], name, call_id, parameters)
        return options


def _conversation(items: str | Iterable[Any]) -> Iterator[Message]:
    if isinstance(items, str):
        yield "user", items
        return
    item: Any
    for item in items:
        fields = item if isinstance(item, dict) else item.model_dump()
        text = _text(fields.get("output") or fields.get("summary") or fields.get("content"))
        if fields.get("type") == "function_call_output":
            yield "tool", text
        elif fields.get("role") == "user":
            yield "user", text
        elif text and (fields.get("role") == "assistant" or fields.get("type") == "reasoning"):
            yield "model", text


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    parts = content if isinstance(content, list) else []
    return "".join(part.get("text") or "" for part in parts if isinstance(part, dict))


def _as_the_model_reads(context: ToolContext[Any], output: object) -> str:
    """Return the text that an output will have in the conversation."""
    return _text(ItemHelpers.tool_call_output_item(context.tool_call, output)["output"]) if context.tool_call else ""


def _parse(arguments: str) -> Json | None:
    try:
        parameters = json.loads(arguments or "{}")
    except ValueError:
        return None
    return parameters if isinstance(parameters, dict) else None


def _report(output: object) -> tuple[bool, Any]:
    return not _FAILURE.match(str(output)), str(output)
