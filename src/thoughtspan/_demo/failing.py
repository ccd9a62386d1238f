"""An agent that names an unknown tool, garbles its arguments, and runs into the step limit."""

import contextlib

from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langchain_core.messages.tool import invalid_tool_call
from langgraph.errors import GraphRecursionError

from thoughtspan._demo.assistant import calculator, handbook
from thoughtspan._demo.model import Line, ScriptedModel, call_id, say


def run() -> None:
    garbled = say("", ("handbook", {"question": "exchange rate"}), thinking="I will work it out.")
    garbled.invalid_tool_calls = [
        invalid_tool_call(name="calculator", args='{"expression": 402 *', id=call_id())
    ]
    script: list[Line] = [
        say("", ("convert_currency", {"eur": 402}), thinking="There must be a converter."),
        garbled,
        say("", ("handbook", {"question": "dollar rate"})),
        say("", ("handbook", {"question": "currency"})),
    ]
    agent = create_agent(ScriptedModel(script=script), [calculator, handbook], name="expenses")
    with contextlib.suppress(GraphRecursionError):
        agent.invoke(
            {"messages": [HumanMessage("What is 402 EUR in dollars?")]}, {"recursion_limit": 8}
        )
