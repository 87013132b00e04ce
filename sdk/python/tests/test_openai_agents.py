import asyncio
import json

from agents import Agent, Runner, function_tool

import openai_agent
from fermata import AsyncFermata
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
