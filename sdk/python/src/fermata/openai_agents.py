"""Gate the function tools of the OpenAI Agents SDK."""

import copy
import json
from typing import TYPE_CHECKING, Any

from agents import FunctionTool, RunState
from agents.tool_context import ToolContext

from . import AsyncFermata, NotRun, Options
from ._api import after
from ._options import build_call, derived_key
from ._records import Json

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Approvals"]

# By default the framework catches a tool's exception and returns text that starts with this.
_FAILURE = "An error occurred while running the tool."


class Approvals:
    """Puts tools' calls to the gate. Refusals and edits reach the model as the tool's output.

    A held call waits in place. With ``park``, each call interrupts the run instead, and ``settle`` releases it;
    that needs an ``execution_id`` which no other run has.
    """

    def __init__(self, gate: AsyncFermata, *, park: bool = False, **options: "Unpack[Options]") -> None:
        if park and not options.get("execution_id"):
            raise ValueError("park needs an execution_id")
        self._gate, self._park, self._options = gate, park, options
        self._names: set[str] = set()

    def tool(self, tool: FunctionTool) -> FunctionTool:
        """Return a gated copy of a tool."""
        if self._park and tool.needs_approval:
            raise ValueError(f"{tool.name} has its own needs_approval, which settle would answer; use a rule instead")

        async def invoke(context: ToolContext[Any], arguments: str) -> Any:
            if (parameters := _parse(arguments)) is None:
                return "Not run: the arguments must be a JSON object."
            try:
                outcome = await self._gate.run(
                    tool.name,
                    parameters,
                    lambda approved: tool.on_invoke_tool(context, json.dumps(approved)),
                    **self._call_options(tool.name, context.tool_call_id, parameters),
                )
            except NotRun as refusal:
                return str(refusal)
            return outcome.for_model

        gated = copy.copy(tool)
        gated.on_invoke_tool, gated.needs_approval = invoke, self._park or tool.needs_approval
        self._names.add(tool.name)
        return gated

    async def settle(self, state: RunState[Any, Any], timeout: float | None = None) -> bool:
        """Propose an interrupted run's calls, and wait for them. True means that all are settled: run it again.

        Refused calls are released too. Their tools then give the model the reason, and run nothing.
        """
        api, held = self._gate._api, []
        items = [item for item in state.get_interruptions() if self._park and item.name in self._names]
        for item in items:
            if item.name and (parameters := _parse(item.arguments or "")) is not None:
                options = self._call_options(item.name, item.call_id or "", parameters)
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


def _parse(arguments: str) -> Json | None:
    try:
        parameters = json.loads(arguments or "{}")
    except ValueError:
        return None
    return parameters if isinstance(parameters, dict) else None


def _report(output: object) -> tuple[bool, Any]:
    return not str(output).startswith(_FAILURE), str(output)
