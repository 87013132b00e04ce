"""An OpenAI Agents run that parks for approval. Its model is scripted, so it needs no key.

Start `fermata serve`, run this, and decide the request with `fermata approve`.
"""

import asyncio
from typing import Any, NoReturn
from uuid import uuid4

from agents import Agent, Model, ModelResponse, Runner, RunState, Usage, function_tool, set_tracing_disabled
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

from fermata import AsyncFermata
from fermata.openai_agents import Approvals

set_tracing_disabled(True)


class ScriptedModel(Model):
    """Calls send_email, then repeats what it said."""

    async def get_response(self, system_instructions: str | None, input: Any, *_: Any, **__: Any) -> ModelResponse:
        if heard := input[-1].get("output"):
            text = ResponseOutputText(type="output_text", text=heard, annotations=[])
            reply = ResponseOutputMessage(id="m", type="message", role="assistant", status="completed", content=[text])
            return ModelResponse([reply], Usage(), None)
        to = '{"to": "all@example.com"}'
        call = ResponseFunctionToolCall(type="function_call", call_id="call_0", name="send_email", arguments=to)
        return ModelResponse([call], Usage(), None)

    def stream_response(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError


@function_tool
def send_email(to: str) -> str:
    """Send the announcement."""
    return f"sent to {to}"


async def main() -> None:
    approvals = Approvals(AsyncFermata(), park=True, execution_id=str(uuid4()))
    agent = Agent(name="Announcer", model=ScriptedModel(), tools=[approvals.tool(send_email)])
    result = await Runner.run(agent, "Tell everyone.")
    while result.interruptions:
        # Any process that has this JSON and the execution's id can go on from here.
        state = await RunState.from_json(agent, result.to_state().to_json())
        await approvals.settle(state)
        result = await Runner.run(agent, state)
    print(result.final_output)


if __name__ == "__main__":
    asyncio.run(main())
