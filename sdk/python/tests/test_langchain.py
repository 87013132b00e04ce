import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import TodoListMiddleware
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

import langchain_agent
import langgraph_node
from fermata import AsyncFermata, Pending
from fermata.langchain import FermataMiddleware
from fermata.langgraph import aresume, gated, resume
from langchain_agent import ScriptedModel, send_email

THREAD = {"configurable": {"thread_id": "t"}}
ASK = {"messages": [{"role": "user", "content": "Go."}]}


@pytest.mark.parametrize("example", [langgraph_node, langchain_agent])
def test_the_examples_run(example, person, capsys):
    person.will(parameters={"to": "lead"})
    example.main()
    assert "sent to lead\n\nadmin edited this call" in capsys.readouterr().out


def test_a_node_that_runs_again_neither_asks_nor_executes_twice(gate, person):
    ran = []

    def work(parameters):
        ran.append(parameters["to"])
        return parameters["to"]

    def node(state):
        outputs = [gated(gate, tool, {"to": tool}, work).output for tool in ("create_draft", "send_email", "send_fax")]
        return {"outputs": outputs, "own": interrupt("the node's own question")}

    graph = StateGraph(dict).add_node(node).add_edge(START, "node").compile(InMemorySaver())
    graph.invoke({}, THREAD)
    assert ran == ["create_draft"]
    with ThreadPoolExecutor() as pool:
        waking = pool.submit(resume, gate, graph, THREAD)
        person.decide()
        person.decide()
        assert waking.result()["__interrupt__"][0].value == "the node's own question"
    assert graph.invoke(Command(resume="yes"), THREAD) == {"outputs": ran, "own": "yes"}
    assert ran == ["create_draft", "send_email", "send_fax"]
    assert len(person.requests()) == 3


def test_an_allowed_change_can_interrupt_the_graph_and_go_on(gate):
    def node(state):
        return {"answer": gated(gate, "create_draft", {}, lambda _: interrupt("which title?")).output}

    graph = StateGraph(dict).add_node(node).add_edge(START, "node").compile(InMemorySaver())
    graph.invoke({}, THREAD)
    assert graph.invoke(Command(resume="Plans"), THREAD) == {"answer": "Plans"}


def test_a_resume_value_approves_nothing(gate):
    def node(state):
        gated(gate, "send_email", {}, pytest.fail, timeout=0)

    graph = StateGraph(dict).add_node(node).add_edge(START, "node").compile(InMemorySaver())
    graph.invoke({}, THREAD)
    with pytest.raises(Pending):
        graph.invoke(Command(resume="approved"), THREAD)


@pytest.mark.parametrize("park", [False, True])
def test_parallel_async_calls_each_get_their_own_answer(person, park):
    gate = AsyncFermata()
    model = ScriptedModel(calls=[("send_email", {"to": "a"}), ("send_email", {"to": "b"})])
    middleware = [FermataMiddleware(gate, park=park)]
    agent = create_agent(model, [send_email], middleware=middleware, checkpointer=InMemorySaver() if park else None)

    def decide():
        a, b = sorted(person.held(2), key=lambda r: r["parameters"]["to"])
        person.decide(request=b)
        while not person.requests("completed"):  # b does not wait for a
            pass
        person.decide("reject", request=a, reason="too soon")

    async def story():
        output = await agent.ainvoke(ASK, THREAD)
        return await aresume(gate, agent, THREAD) if park else output

    ThreadPoolExecutor().submit(decide)
    said = asyncio.run(story())["messages"][-1].text
    assert "too soon" in said and "sent to b" in said and "sent to a" not in said
    assert len(person.requests()) == 2


class Steps(ScriptedModel):
    """Makes one call a turn, each with its reason."""

    def _generate(self, messages, *args, **kwargs):
        turn = sum(message.type == "tool" for message in messages)
        calls = [{"name": name, "args": arguments, "id": "same"} for name, arguments in self.calls[turn : turn + 1]]
        return ChatResult(generations=[ChatGeneration(message=AIMessage(f"Reason {turn}.", tool_calls=calls))])


@pytest.mark.parametrize("context", [True, False])
def test_the_approver_sees_the_conversation_but_no_secret(gate, person, context):
    def get_password() -> str:
        """Read it."""
        return "correct horse"

    def list_people() -> str:
        """List them."""
        return "ana has password=hunter2hunter2 " + "and more " * 500

    model = Steps(
        calls=[("write_todos", {"todos": []}), ("get_password", {}), ("list_people", {}), ("send_email", {"to": "a"})]
    )
    middleware = [TodoListMiddleware(), FermataMiddleware(gate, context=context)]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(
            create_agent(model, [get_password, list_people, send_email], middleware=middleware).invoke, ASK
        )
        assert person.decide()["action"]["tool_name"] == "get_password"
        seen = person.decide().get("context_window", {})
        running.result()
    if not context:
        assert not seen
        return
    assert (seen["original_user_request"], seen["reasoning"]) == ("Go.", "Reason 3.")
    assert seen["relevant_tool_outputs"][-1].startswith("ana has password=[REDACTED] and more")
    assert "horse" not in str(seen) and len(str(seen)) < 2300
