"""A ReAct agent written by hand, with no framework. The model is scripted.

thoughtspan run -- python examples/react_agent.py
"""

import json
from collections.abc import Callable
from typing import Any

import thoughtspan

Message = dict[str, str]

MANUAL = [
    {"id": "refunds", "source": "manual.md", "text": "Refunds over 100 EUR go to billing."},
    {"id": "shipping", "source": "manual.md", "text": "Parcels arrive within five days."},
]
REPLIES = [
    {"thought": "I need the order first.", "tool": "find_order", "arguments": {"number": "17"}},
    {"thought": "Numbers start with A-.", "tool": "find_order", "arguments": {"number": "A-17"}},
    {"thought": "Now the rule.", "tool": "read_manual", "arguments": {"topic": "refunds"}},
    {"thought": "180 EUR is over the limit.", "answer": "Billing has to approve this refund."},
]


@thoughtspan.step(model="scripted", provider="example")
def ask_model(messages: list[Message]) -> dict[str, Any]:
    """Put a call of a real model here, and record what it reports."""
    reply: dict[str, Any] = REPLIES[sum(each["role"] == "assistant" for each in messages)]
    calls = [{"name": reply["tool"], "arguments": reply["arguments"]}] if "tool" in reply else []
    thoughtspan.current_step().record(
        output=reply.get("answer", ""),
        reasoning=reply["thought"],
        tool_calls=calls,
        input_tokens=len(json.dumps(messages)) // 4,
        output_tokens=len(json.dumps(reply)) // 4,
    )
    return reply


@thoughtspan.step(type="retrieval")
def manual(query: str) -> list[Message]:
    return [page for page in MANUAL if page["id"] in query]


@thoughtspan.step(type="tool")
def read_manual(topic: str) -> str:
    return " ".join(page["text"] for page in manual(topic))


@thoughtspan.step(type="tool")
def find_order(number: str) -> str:
    if number != "A-17":
        raise LookupError(f"no order {number}")
    return "Order A-17: one kettle, 180 EUR"


TOOLS: dict[str, Callable[..., str]] = {"find_order": find_order, "read_manual": read_manual}


@thoughtspan.step(type="planning")
def plan(question: str) -> str:
    return "Find the order, then check the rule."


def act(reply: dict[str, Any]) -> str:
    try:
        return TOOLS[reply["tool"]](**reply["arguments"])
    except LookupError as error:
        return f"Error: {error}"


@thoughtspan.step(type="agent")
def support(question: str) -> str:
    messages = [
        {"role": "system", "content": plan(question)},
        {"role": "user", "content": question},
    ]
    while True:
        with thoughtspan.step(type="turn"):
            reply = ask_model(messages)
            if "answer" in reply:
                break
            messages.append({"role": "assistant", "content": json.dumps(reply)})
            messages.append({"role": "user", "content": f"Observation: {act(reply)}"})
    with thoughtspan.step("review", type="reflection", input=reply["answer"]) as review:
        review.record(output="The answer follows the manual.")
        review.handoff("billing", reason="Only billing may refund more than 100 EUR.")
    return billing("Refund order A-17.")


@thoughtspan.step(type="agent")
def billing(task: str) -> str:
    return "180 EUR is on its way back to you."


def main() -> None:
    with thoughtspan.attributes(user="customer-42", conversation="ticket-7", channel="chat"):
        print(support("My kettle, order 17, arrived broken. May I have a refund?"))


if __name__ == "__main__":
    main()
