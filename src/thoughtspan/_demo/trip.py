"""A supervisor and two agents book a business hotel with an airport transfer."""

import json
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import BaseTool, tool
from langgraph.config import get_store
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from thoughtspan._demo import knowledge, pace
from thoughtspan._demo.model import Line, ScriptedModel, say
from thoughtspan.langchain import SteeringMiddleware

REQUEST = "Book me a business hotel in Lisbon for 12-14 March, with a transfer from the airport."
APPROVAL_SECONDS = 600
_NO_ROOM = "No room was booked."


class ServiceUnavailable(Exception):
    pass


@tool
def travel_policy(topic: str) -> str:
    """Look up the company's travel policy."""
    pace.wait(0.03)
    return knowledge.look_up(topic)


@tool
def search_hotels(city: str, nights: int) -> list[dict[str, Any]]:
    """Find hotels with a free room."""
    pace.wait(0.12)
    return [{"name": "Tejo Business", "eur": 185}, {"name": "Alfama Palace", "eur": 340}]


@tool
def weather(city: str) -> str:
    """The forecast for a city."""
    pace.wait(0.06)
    return "17 °C, light rain"


def booking(outages: int) -> BaseTool:
    failures = iter(range(outages))

    @tool
    def book_hotel(name: str, nights: int) -> dict[str, Any]:
        """Reserve a room."""
        pace.wait(0.05)
        if next(failures, None) is not None:
            raise ServiceUnavailable("503 Service Unavailable from the booking system")
        return {
            "confirmation": "TB-4821",
            "hotel": name,
            "nights": nights,
            "total_eur": 185 * nights,
        }

    return book_hotel


@tool
def geocode(place: str) -> dict[str, float]:
    """The coordinates of a place."""
    pace.wait(0.2)
    return {"lat": 38.7223, "lon": -9.1393}


@tool
def book_transfer(origin: str, lat: float, lon: float) -> dict[str, Any]:
    """Reserve a car."""
    pace.wait(0.05)
    return {"confirmation": "CAR-207", "pickup": "19:40", "eur": 32}


@tool
def delegate(to: str, reason: str) -> None:
    """Pass the work on to hotel_agent, transfer_agent or reflect."""


def _to(worker: str, reason: str) -> Line:
    return say("", ("delegate", {"to": worker, "reason": reason}))


def booking_news(prompt: list[BaseMessage]) -> str:
    """By what really happened, since a person may have edited or rejected the call."""
    result = [m for m in prompt if isinstance(m, ToolMessage) and m.name == "book_hotel"][-1]
    if result.status == "error":
        return f"{_NO_ROOM} {result.text}"
    room = json.JSONDecoder().raw_decode(result.text, result.text.index('{"confirmation"'))[0]
    return f"{room['hotel']} is booked for {room['nights']} nights, confirmation TB-4821."


def _if_booked(line: Line) -> Line:
    def choose(prompt: list[BaseMessage]) -> AIMessage:
        if (news := booking_news(prompt)).startswith(_NO_ROOM):
            return say(f"{news} So I ordered no car either.")
        return line if isinstance(line, AIMessage) else line(prompt)

    return choose


def _supervisor_script(*, steered: bool) -> list[Line]:
    script: list[Line] = [
        say("1. Book a hotel within policy. 2. Book a car from the airport. 3. Check both."),
        _to("hotel_agent", "Book a hotel first: the transfer needs its address."),
        _to("transfer_agent", "Book a car from the airport to Tejo Business."),
        _to("reflect", "Both are booked; check them against the request."),
        say("The dates match, 185 EUR is under the limit, and the car goes to the same hotel."),
        say("Booked: Tejo Business, 12-14 March (TB-4821), and a car at 19:40 (CAR-207)."),
    ]
    if steered:
        script[2] = _if_booked(script[2])
        script[-1] = lambda prompt: say(f"{booking_news(prompt)} A car waits at 19:40 (CAR-207).")
    return script


def _hotel_script() -> list[Line]:
    return [
        say(
            "",
            ("travel_policy", {"topic": "business hotel limit"}),
            ("search_hotels", {"city": "Lisbon", "nights": 2}),
            ("weather", {"city": "Lisbon"}),
            thinking="I need the price limit, the free rooms and the weather. All at once.",
        ),
        say(
            "",
            ("book_hotel", {"name": "Tejo Business", "nights": 2}),
            thinking="Alfama Palace is over the 220 EUR limit, so Tejo Business it is.",
        ),
        lambda prompt: say(booking_news(prompt)),
    ]


def _transfer_script(lookups: int) -> list[Line]:
    thoughts = ["The driver needs coordinates.", *["Let me make sure of the location."] * 3]
    return [
        *(say("", ("geocode", {"place": "Tejo Business"}), thinking=t) for t in thoughts[:lookups]),
        say("", ("book_transfer", {"origin": "LIS", "lat": 38.7223, "lon": -9.1393})),
        say("A car will wait at the airport at 19:40, confirmation CAR-207."),
    ]


def build(*, faults: bool = True, steered: bool = False) -> Any:
    """With `faults`, the booking system fails once and the model repeats a lookup.

    If it is `steered`, the hotel's booking waits for a person.
    """
    model = ScriptedModel(script=_supervisor_script(steered=steered))

    def gate(*tools: str) -> list[Any]:
        return [SteeringMiddleware(approve=tools, timeout=APPROVAL_SECONDS)] if steered else []

    def plan(state: MessagesState) -> dict[str, Any]:
        profile = get_store().get(("travellers",), "me")
        brief = SystemMessage(f"Plan the work. The traveller: {profile and profile.value}")
        return {"messages": [model.invoke([brief, *state["messages"]])]}

    def supervisor(state: MessagesState) -> Command[Any]:
        brief = SystemMessage("Choose who acts next, or answer.")
        reply = model.bind_tools([delegate]).invoke([brief, *state["messages"]])
        if not reply.tool_calls:
            return Command(goto=END, update={"messages": [reply]})
        call = reply.tool_calls[0]
        task = HumanMessage(call["args"]["reason"], name="supervisor")
        return Command(goto=call["args"]["to"], update={"messages": [task]})

    def reflect(state: MessagesState) -> dict[str, Any]:
        return {"messages": [model.invoke([SystemMessage("Check the work."), *state["messages"]])]}

    hotel_agent = create_agent(
        ScriptedModel(script=_hotel_script()),
        [travel_policy, search_hotels, weather, booking(outages=int(faults))],
        middleware=[*gate("book_hotel"), ToolRetryMiddleware(initial_delay=0.05, jitter=False)],
        name="hotel_agent",
    )
    transfer_agent = create_agent(
        ScriptedModel(script=_transfer_script(lookups=4 if faults else 1)),
        [geocode, book_transfer],
        middleware=gate(),
        name="transfer_agent",
    )
    graph = StateGraph(MessagesState)
    graph.add_node(supervisor)
    graph.add_edge(START, "plan")
    workers: dict[str, Any] = {
        "plan": plan,
        "hotel_agent": hotel_agent,
        "transfer_agent": transfer_agent,
        "reflect": reflect,
    }
    for name, worker in workers.items():
        graph.add_node(name, worker)
        graph.add_edge(name, "supervisor")
    store = InMemoryStore()
    store.put(("travellers",), "me", {"prefers": "a quiet room", "lands": "19:10"})
    return graph.compile(name="trip_planner", store=store)


def run(*, faults: bool, steered: bool = False) -> None:
    build(faults=faults, steered=steered).invoke(
        {"messages": [HumanMessage(REQUEST)]}, {"configurable": {"thread_id": "lisbon-trip"}}
    )
