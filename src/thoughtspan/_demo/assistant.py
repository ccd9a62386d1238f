"""An assistant with a calculator, a clock and a small knowledge base."""

from datetime import UTC, datetime

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.tools import ToolException, tool

from thoughtspan._demo import arithmetic, knowledge
from thoughtspan._demo.model import ScriptedModel, say

QUESTION = "What is 185 * 2 + 32? Also, what time is it, and what is our refund policy?"


@tool
def calculator(expression: str) -> str:
    """Work out an arithmetic expression, such as 2 * (3 + 4)."""
    try:
        return f"{arithmetic.calculate(expression):.15g}"
    except ValueError as error:
        raise ToolException(str(error)) from None


calculator.handle_tool_error = True


@tool
def clock() -> str:
    """The current date and time."""
    return f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"


@tool
def handbook(question: str) -> str:
    """Look up a travel policy in the company handbook."""
    return knowledge.look_up(question)


def _answer(prompt: list[BaseMessage]) -> AIMessage:
    results = {each.name: each.text for each in prompt if isinstance(each, ToolMessage)}
    policy = results["handbook"].splitlines()[0]
    return say(f"That makes {results['calculator']}. It is {results['clock']}. {policy}")


def scripted() -> ScriptedModel:
    first = say(
        "",
        ("calculator", {"expression": "185 * 2 + 32"}),
        ("clock", {}),
        ("handbook", {"question": "refund policy"}),
        thinking="Three questions, and a tool for each.",
    )
    return ScriptedModel(script=[first, _answer])


def _examples() -> list[AnyMessage]:
    """A very small model calls no tool unless it has seen that done."""
    shown: list[AnyMessage] = []
    for question, call, result, answer in (
        ("What is 12 * 4?", ("calculator", {"expression": "12 * 4"}), "48", "It is 48."),
        (
            "What is the meal allowance?",
            ("handbook", {"question": "meal allowance"}),
            "60 EUR a day",
            "60 EUR a day.",
        ),
    ):
        asked = say("", call)
        result_message = ToolMessage(result, tool_call_id=asked.tool_calls[0]["id"])
        shown += [HumanMessage(question), asked, result_message, AIMessage(answer)]
    return shown


def run(real: BaseChatModel | None, question: str | None) -> None:
    agent = create_agent(real or scripted(), [calculator, clock, handbook], name="assistant")
    messages = [*(_examples() if real else ()), HumanMessage(question or QUESTION)]
    agent.invoke({"messages": list(messages)}, {"recursion_limit": 20})
