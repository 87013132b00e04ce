import asyncio
import gc
import json

import pytest
from agents import Agent, AgentHooks, Model, ModelResponse, Runner, ToolOutputText, Usage, function_tool
from openai.types import responses

import openai_agent
from fermata import AsyncFermata, _openai_turns
from fermata.openai_agents import Approvals


def agent_with(tool):
    return Agent(name="a", model=openai_agent.ScriptedModel(), tools=[tool])


def test_the_example_runs(person, capsys):
    person.will(parameters={"to": "lead"})
    asyncio.run(openai_agent.main())
    assert "sent to lead\n\nadmin edited this call" in capsys.readouterr().out
    assert len(person.requests()) == 1


def test_a_parked_run_hears_why_it_was_rejected(person):
    approvals = Approvals(AsyncFermata(), park=True, execution_id="run")
    agent = agent_with(approvals.tool(openai_agent.send_email))

    async def story():
        state = (await Runner.run(agent, "Go.")).to_state()
        assert not await approvals.settle(state, timeout=0)
        assert person.decide("reject", reason="too soon")["context_window"] == {"original_user_request": "Go."}
        assert await approvals.settle(state)
        return await Runner.run(agent, state)

    assert "too soon" in asyncio.run(story()).final_output


def test_an_error_that_the_framework_catches_is_reported_as_a_failure(person):
    @function_tool
    def send_email(to: str):
        raise OSError("no route")

    person.will()
    result = asyncio.run(Runner.run(agent_with(Approvals(AsyncFermata()).tool(send_email)), "Go."))
    assert "no route" in result.final_output
    assert len(person.requests("failed")) == 1


def test_the_tools_timeout_counts_its_own_time_and_not_the_wait(person):
    @function_tool(timeout=0.05)
    async def send_email(to: str):
        if to == "slow":
            await asyncio.Event().wait()
        return "sent"

    async def story(to):
        async def outlast_the_timeout(request):
            assert request["context_window"]["original_user_request"] == "Go."
            await asyncio.sleep(0.1)
            person.decide(parameters={"to": to})

        approvals = Approvals(AsyncFermata(), on_held=outlast_the_timeout)
        return (await Runner.run(agent_with(approvals.tool(send_email)), "Go.")).final_output

    assert asyncio.run(story("fast")).startswith("sent")
    assert "timed out" in asyncio.run(story("slow"))
    assert [r["state"] for r in person.requests()] == ["failed", "completed"]


def test_the_approver_sees_the_start_of_a_long_request_and_output_that_have_no_spaces(person):
    people = json.dumps(["ana"] * 900, separators=(",", ":"))

    @function_tool
    def list_people():
        return people

    class Model(openai_agent.ScriptedModel):
        async def get_response(self, system_instructions, input, *args, **kwargs):
            response = await super().get_response(system_instructions, input if len(input) > 3 else [{}])
            if len(input) == 1:
                response.output[0].name, response.output[0].arguments, response.output[0].call_id = (
                    "list_people",
                    "{}",
                    "first",
                )
            return response

    approvals = Approvals(AsyncFermata())
    tools = [approvals.tool(list_people), approvals.tool(openai_agent.send_email)]
    person.will()
    prompt = "通知大家" * 495 + "db://ana:hunter2],hunter3@db"
    asyncio.run(Runner.run(Agent(name="a", model=Model(), tools=tools), prompt))
    assert person.requests("completed")[0]["context_window"] == {
        "original_user_request": "通知大家" * 495 + "db:// …",
        "relevant_tool_outputs": [people[:1998] + " …"],
    }


def says(text):
    content = [responses.ResponseOutputText(type="output_text", text=text, annotations=[])]
    return responses.ResponseOutputMessage(
        id="m", type="message", role="assistant", status="completed", content=content
    )


def thinks(text):
    return responses.ResponseReasoningItem(id="r", type="reasoning", summary=[{"type": "summary_text", "text": text}])


def calls(name, call_id=None, **arguments):
    return responses.ResponseFunctionToolCall(
        type="function_call", call_id=call_id or name, name=name, arguments=json.dumps(arguments)
    )


class Script(Model):
    """Answers with the turns that a function gives for the user's request, streamed or not."""

    def __init__(self, turns):
        self.turns = turns

    async def get_response(self, system_instructions, input, *_, **__):
        turn = sum(item.get("type") == "function_call_output" for item in input)
        await asyncio.sleep(0.01)  # so that runs take turns
        return ModelResponse([*self.turns(input[0]["content"]), *[[says("Done.")]] * 2][turn], Usage(), None)

    async def stream_response(self, *args, **kwargs):
        output = (await self.get_response(*args, **kwargs)).output
        response = responses.Response.model_construct(id="r", output=output, usage=None)
        yield responses.ResponseCompletedEvent(type="response.completed", response=response, sequence_number=0)


def mailer(approvals, reason=says, **settings):
    """An agent that reads a password and a list, and then sends a mail. Equal mails would share one request."""

    @function_tool
    def get_password():
        return "correct horse"

    @function_tool
    def list_people(team: str):
        return ToolOutputText(text=f"{team} has password=hunter2hunter2")

    def turns(request):
        return [
            [calls("get_password")],
            [says("Let me look."), calls("list_people", team=request)],
            [reason(f"To tell {request}."), calls("send_email", to=request)],
        ]

    tools = [approvals.tool(tool) for tool in (get_password, list_people, openai_agent.send_email)]
    return Agent(name="mailer", model=Script(turns), tools=tools, **settings)


def briefing(request):
    return {
        "original_user_request": request,
        "reasoning": f"To tell {request}.",
        "relevant_tool_outputs": [f"{request} has password=[REDACTED]"],
    }


def approving(person, seen, **settings):
    """Approvals whose person approves everything, and notes the context of each mail."""

    def approve(request):
        shown = person.decide(request=request)
        if shown["action"]["tool_name"] == "send_email":
            seen.append(shown.get("context_window"))

    return Approvals(AsyncFermata(), on_held=approve, **settings)


async def streamed(agent, request):
    async for _ in Runner.run_streamed(agent, request).stream_events():
        pass


@pytest.mark.parametrize("run", [Runner.run, streamed])
@pytest.mark.parametrize("reason", [says, thinks])
def test_each_of_two_concurrent_runs_shows_its_own_conversation_but_no_secret(person, run, reason):
    agent = mailer(approving(person, seen := []), reason)

    async def story():
        await asyncio.gather(run(agent, "sales"), run(agent, "legal"))

    asyncio.run(story())
    assert sorted(seen, key=str) == [briefing("legal"), briefing("sales")]
    gc.collect()
    assert not _openai_turns._turns


def test_agents_that_are_called_as_tools_show_their_own_conversations(person):
    both = [calls("delegate", team, input=team) for team in ("sales", "legal")]
    delegate = mailer(approving(person, seen := [])).as_tool("delegate", "")
    asyncio.run(Runner.run(Agent(name="lead", model=Script(lambda _: [both]), tools=[delegate]), "Go."))
    assert sorted(seen, key=str) == [briefing("legal"), briefing("sales")]


def test_an_agents_own_hooks_and_a_tools_own_switch_go_on_working(person):
    class Hooks(AgentHooks):
        def __init__(self):
            self.heard = []

        async def on_start(self, *_):
            self.heard.append("start")

        async def on_llm_end(self, *_):
            self.heard.append("answer")

    async def never(*_):
        return False

    approvals = approving(person, seen := [])
    agent = mailer(approvals, hooks=Hooks())
    agent.tools += [
        approvals.tool(function_tool(lambda: "", name_override="off", is_enabled=e)) for e in (False, never)
    ]
    result = asyncio.run(Runner.run(agent, "sales"))
    assert seen == [briefing("sales")]
    assert agent.clone().hooks.heard == ["start", *["answer"] * 4]
    assert len(asyncio.run(agent.get_all_tools(result.context_wrapper))) == 3


def test_without_context_nothing_is_sent_and_the_agent_is_left_alone(person):
    agent = mailer(approving(person, seen := [], context=False))
    asyncio.run(Runner.run(agent, "sales"))
    assert len(seen) == 1 and not seen[0] and agent.hooks is None
