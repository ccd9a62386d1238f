"""CrewAI behaves as it does without us, and its spans and ours never mix."""

import pytest
from crewai import Agent, Crew
from crewai.events import crewai_event_bus
from crewai.tools import tool
from crewai.utilities.crew.crew_context import get_crew_context
from opentelemetry import baggage, trace
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.contract.story import calling
from tests.crewai.parts import TextModel, agent, crew, named
from thoughtspan.testing import capture


def test_crewais_own_tracing_and_ours_stay_apart(traces, model):
    session = pytest.importorskip("crewai.telemetry.tracing.session", reason="a newer feature")
    theirs, global_provider = InMemorySpanExporter(), trace.get_tracer_provider()
    with session.telemetry_session("kickoff", "test", [theirs]):
        crew(agent(model("A coat."))).kickoff()
    their_spans = theirs.get_finished_spans()
    assert their_spans and len(traces.spans) == 5
    assert "thoughtspan" not in {span.instrumentation_scope.name for span in their_spans}
    assert {span.instrumentation_scope.name for span in traces.spans} == {"thoughtspan"}
    assert traces.spans[0].context.trace_id not in {span.context.trace_id for span in their_spans}
    assert trace.get_tracer_provider() is global_provider


def test_a_tool_sees_the_baggage_that_it_would_see_without_us(model):
    seen = []

    @tool(result_as_answer=True)
    def look() -> str:
        """Looks."""
        seen.append((sorted(baggage.get_all()), get_crew_context().key))
        return "Seen."

    llm = model(calling(("look", {})))
    crew(agent(llm, look)).kickoff()
    with capture():
        crew(agent(llm, look)).kickoff()
    assert seen[0] == seen[1] and "crew_context" in seen[0][0]


def test_the_applications_handlers_are_its_own(traces, model):
    with crewai_event_bus.scoped_handlers():
        crew(agent(model("A coat."))).kickoff()
        assert not crewai_event_bus._sync_handlers
    assert len(named(traces, "step advise")) == 1


def test_switching_off_puts_every_method_back():
    def methods():
        return [Crew.kickoff, Agent.execute_task, TextModel.call]

    before = methods()
    with capture():
        assert not set(before) & set(methods())
    assert methods() == before
