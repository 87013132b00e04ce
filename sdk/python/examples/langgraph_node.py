"""A LangGraph node that parks for approval, and the resumer that wakes it.

Start `fermata serve`, run this, and decide the request with `fermata approve`.
"""

from typing import Any, TypedDict
from uuid import uuid4

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from fermata import Fermata, NotRun
from fermata.langgraph import gated, resume


class State(TypedDict, total=False):
    to: str
    note: str


def send_email(parameters: dict[str, Any]) -> str:
    return f"sent to {parameters['to']}"


def main() -> None:
    gate = Fermata()

    def notify(state: State) -> State:
        try:
            return {"note": gated(gate, "send_email", {"to": state["to"]}, send_email).for_model}
        except NotRun as refusal:
            return {"note": str(refusal)}

    graph = StateGraph(State).add_node(notify).add_edge(START, "notify").compile(InMemorySaver())
    config: RunnableConfig = {"configurable": {"thread_id": str(uuid4())}}
    print("parked:", graph.invoke(State(to="all@example.com"), config).get("__interrupt__"), flush=True)

    # With a durable checkpointer, any process that has the thread's id can do this.
    print(resume(gate, graph, config)["note"])


if __name__ == "__main__":
    main()
