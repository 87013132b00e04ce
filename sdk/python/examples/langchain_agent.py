"""A LangChain agent whose tools are gated. Its model is scripted, so it needs no key.

Start `fermata serve`, run this, and decide the request with `fermata approve`.
"""

from typing import Any
from uuid import uuid4

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver

from fermata import Fermata
from fermata.langchain import FermataMiddleware
from fermata.langgraph import resume


class ScriptedModel(BaseChatModel):
    """Makes its calls, then repeats what the tools said."""

    calls: list[tuple[str, dict[str, Any]]]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *args: Any, **kwargs: Any) -> "ScriptedModel":
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        heard = "\n".join(m.text for m in messages if isinstance(m, ToolMessage))
        calls = [{"name": name, "args": arguments, "id": f"call_{i}"} for i, (name, arguments) in enumerate(self.calls)]
        return ChatResult(generations=[ChatGeneration(message=AIMessage(heard, tool_calls=[] if heard else calls))])


def send_email(to: str) -> str:
    """Send the announcement."""
    return f"sent to {to}"


def main() -> None:
    gate = Fermata()
    model = ScriptedModel(calls=[("send_email", {"to": "all@example.com"})])
    middleware = [FermataMiddleware(gate, park=True)]
    agent = create_agent(model, [send_email], middleware=middleware, checkpointer=InMemorySaver())
    config: RunnableConfig = {"configurable": {"thread_id": str(uuid4())}}
    agent.invoke({"messages": [{"role": "user", "content": "Tell everyone."}]}, config)
    print(resume(gate, agent, config)["messages"][-1].text)


if __name__ == "__main__":
    main()
