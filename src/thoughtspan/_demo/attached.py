"""The assistant that the demo attaches to the workbench. Its scripted model goes by keywords."""

import json
import os
import re
from typing import Any

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver

from thoughtspan._demo import pace, real, trip
from thoughtspan._demo.assistant import QUESTION, calculator, clock, handbook
from thoughtspan._demo.model import ScriptedModel, say
from thoughtspan.langchain import SteeringMiddleware

_WORKBENCH_EXAMPLES = [QUESTION, "Book a hotel in Lisbon for 2 nights.", "What did I ask before?"]
_FEEDBACK = "Feedback from the operator: "
_SUM = re.compile(r"[-(\d][-+*/%().\d ]{0,200}+")
_OPERATION = re.compile(r"[\d)] *[-+*/%]+ *[-(\d]")
_TOPIC = re.compile(r"\b(refund|meal|transfer|polic|allowance|handbook)", re.IGNORECASE)
_NIGHTS = re.compile(r"\b(\d{1,2}) nights?\b", re.IGNORECASE)
_HELP = (
    "My model is a script that goes by keywords. Give me a sum, ask for the time or a travel "
    "policy, or tell me to book a hotel."
)


def _has(text: str, pattern: str) -> bool:
    return re.search(rf"\b({pattern})\b", text, re.IGNORECASE) is not None


def _nights(question: str) -> int:
    return int(found[1]) if (found := _NIGHTS.search(question)) else 2


def _lookups(question: str) -> list[tuple[str, dict[str, Any]]]:
    sums = [each.rstrip(". ") for each in _SUM.findall(question) if _OPERATION.search(each)]
    calls: list[tuple[str, dict[str, Any]]] = [("calculator", {"expression": s}) for s in sums[:5]]
    if _has(question, "time|date|today"):
        calls.append(("clock", {}))
    if _TOPIC.search(question):
        calls.append(("handbook", {"question": question[:200]}))
    if _has(question, "book|reserve"):
        calls.append(("search_hotels", {"city": "Lisbon", "nights": _nights(question)}))
    return calls


def _told(result: ToolMessage) -> str:
    if result.name == "book_hotel":
        return trip.booking_news([result])
    if result.status == "error":
        return f"The {result.name} gave no result: {result.text}."
    forms = {"calculator": "That makes {}.", "clock": "It is {}.", "handbook": "{}"}
    return forms.get(result.name or "", "").format(result.text.splitlines()[0])


def _reply(prompt: list[BaseMessage]) -> AIMessage:
    humans = [each for each in prompt if isinstance(each, HumanMessage)]
    asked = [each for each in humans if not each.text.startswith(_FEEDBACK)] or humans
    question = asked[-1].text
    turn = prompt[max(place for place, each in enumerate(prompt) if each is asked[-1]) + 1 :]
    results = [each for each in turn if isinstance(each, ToolMessage)]
    used = {each.name for each in results}
    if not results and (calls := _lookups(question)):
        return say("", *calls, thinking="I have a tool for each part of this.")
    if "search_hotels" in used and "book_hotel" not in used:
        call = ("book_hotel", {"name": "Tejo Business", "nights": _nights(question)})
        return say("", call, thinking="Tejo Business is within the policy's 220 EUR.")
    said = [text for each in results if (text := _told(each))]
    if len(asked) > 1 and _has(question, "before|earlier|previous|last"):
        said.append(f"Before this you asked: {asked[-2].text[:200]}")
    notes = [each.text.removeprefix(_FEEDBACK) for each in turn if isinstance(each, HumanMessage)]
    return say(" ".join([*(said or [_HELP]), *(f"Noted: {note}" for note in notes)]))


def assistant() -> Any:
    pace.watched = True
    named = os.environ.get(real.VARIABLE)
    return create_agent(
        real.model(*json.loads(named), streaming=True) if named else ScriptedModel(script=[_reply]),
        [calculator, clock, handbook, trip.search_hotels, trip.booking(outages=0)],
        middleware=[SteeringMiddleware(approve=["book_hotel"], timeout=trip.APPROVAL_SECONDS)],
        checkpointer=InMemorySaver(),
        name="assistant",
    ).with_config(recursion_limit=40)
