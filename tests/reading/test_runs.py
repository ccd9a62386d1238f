from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reading.spans import TRACE, sid, span, step, usage
from thoughtspan._model import names
from thoughtspan._model.run import Link
from thoughtspan._reading.runs import build_runs

OTHER = "f" * 32


def outline(spans):
    (run,) = build_runs(spans)
    return [(depth, int(s.id, 16)) for depth, s in run.walk()]


def test_the_parent_is_the_nearest_step_above():
    spans = [span(1), step(2, 1), span(3, 2), span(4, 3), step(5, 4), step(6, 3), step(7, 5)]
    assert outline(spans) == [(0, 2), (1, 5), (2, 7), (1, 6)]


def test_a_trace_without_steps_is_no_run_and_runs_come_oldest_first():
    spans = [step(5), span(1, trace="e" * 32), step(2, trace=OTHER)]
    assert [run.id for run in build_runs(spans)] == [OTHER, TRACE]


def test_several_outermost_steps_each_count_from_zero():
    shape = [(2, 1, 0), (3, 2, 1), (4, 1, 0), (5, 4, 1)]
    spans = [span(1), *(step(n, p, attributes={names.INDEX: i}) for n, p, i in shape)]
    assert outline(spans) == [(0, 2), (1, 3), (0, 4), (1, 5)]
    assert build_runs(spans)[0].status == "completed"


def test_the_index_orders_steps_that_start_in_one_clock_tick():
    spans = [step(n, at=(0, 1), attributes={names.INDEX: 3 - n}) for n in (1, 2, 3)]
    assert outline(spans) == [(0, 3), (0, 2), (0, 1)]


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        ([step(1, 99), step(2, 1)], [(0, 1), (1, 2)]),
        ([step(1, 1)], [(0, 1)]),
        ([step(1, 3), step(2, 1), step(3, 2)], [(0, 1), (1, 2), (2, 3)]),
        ([step(1, 2), span(2, 3), span(3, 2)], [(0, 1)]),
        ([step(1, 2), span(2, 1)], [(0, 1)]),
    ],
)
def test_missing_parents_and_cycles_lose_no_step(spans, expected):
    assert outline(spans) == expected


def test_a_chain_10000_deep():
    chain = [step(n, n - 1) for n in range(1, 10_000)]
    (run,) = build_runs([step(10_000, 9_999, attributes=usage(3, 4)), *chain])
    assert [depth for depth, _ in run.walk()] == list(range(10_000))
    assert (run.input_tokens, run.output_tokens) == (3, 4)


def test_the_fuller_copy_of_a_span_wins():
    full = step(1, attributes=usage(5, 1))
    for spans in ([full, step(1)], [step(1), full]):
        assert [s.span for s in build_runs(spans)[0].steps] == [full]


@given(st.lists(st.tuples(st.integers(0, 12), st.booleans()), max_size=12), st.randoms())
def test_arrival_order_and_repeats_do_not_change_the_tree(shape, random):
    spans = [
        (step if is_step else span)(number, parent, at=(number % 3, 9))
        for number, (parent, is_step) in enumerate([(0, True), *shape], 1)
    ]
    shuffled = spans + random.choices(spans, k=3)
    random.shuffle(shuffled)
    assert outline(shuffled) == outline(spans)
    assert len(outline(spans)) == 1 + sum(is_step for _, is_step in shape)


def test_a_call_that_a_provider_reports_too_counts_once():
    provider = {names.OPERATION: "chat"}
    spans = [
        step(1),
        step(2, 1, "chat m", attributes=usage(100, 10)),
        span(3, 2, "chat m", provider | usage(100, 10)),
        step(4, 1, "chat m"),  # Only the provider knows this call's usage.
        span(5, 4, "chat m", provider | usage(7, 0)),
    ]
    (run,) = build_runs(spans)
    assert (run.input_tokens, run.output_tokens) == (107, 10)


def test_unknown_usage_is_not_zero():
    (run,) = build_runs([step(1, attributes=usage(0, "many"))])
    assert (run.input_tokens, run.output_tokens) == (0, None)


def test_causes_come_from_links_and_the_attribute_and_cross_runs():
    links = (Link(OTHER, sid(1)), Link(TRACE, sid(2)))
    last = step(4, attributes={names.CAUSED_BY: [sid(2), sid(3), sid(99)]}, links=links)
    _, run = build_runs([step(1, trace=OTHER), step(2), step(3), last])
    assert [cause.id for cause in run.steps[-1].causes] == [sid(1), sid(2), sid(3)]


def test_the_status_of_a_run():
    def status(*spans):
        return build_runs(spans)[0].status

    failed, waiting = ({names.STATUS: name} for name in ("failed", "waiting"))
    assert status(step(1), step(2, 1, attributes=failed)) == "completed"
    assert status(step(1), step(2, attributes=failed)) == "failed"
    assert status(step(1, attributes=waiting), step(2)) == "waiting"
    assert status(step(1, attributes=waiting), step(2, links=(Link(TRACE, sid(1)),))) == "completed"
    # The process was killed, so its outermost step was never exported.
    stray = step(5, 99, attributes={names.INDEX: 1} | failed)
    assert status(stray) is None
    assert status(step(1), stray) is None
    assert status(stray, step(8)) is None
    # Only a span in between was lost.
    assert status(step(1, at=(0, 9)), stray) == "completed"


def test_a_step_of_another_instrumentation_gets_a_type_status_and_origin():
    agent = span(1, None, "invoke_agent a", {names.OPERATION: "invoke_agent"}, error=True)
    tool = replace(agent, id=sid(2), parent_id=sid(1), attributes={names.OPERATION: "execute_tool"})
    assert [(s.type, s.status, s.is_error_origin) for s in build_runs([agent, tool])[0].steps] == [
        ("initial_prompt", "failed", False),
        ("tool_call", "failed", True),
    ]
