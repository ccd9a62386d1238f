"""Tempo's dashboard, short of Tempo: its queries are parsed, and its frames are made by hand."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.grafana import frames
from tests.grafana.packages import GrafanaError
from tests.grafana.page import Page, panel_of, url

LISTS = ("Runs with a failed step", "Recent runs")
NAMES = st.text("a1 .*|\\\"'()[]{}$^&=#%+?/,é旅", min_size=1, max_size=12)
RUN = {"traceID": "123e45", "traceService": "shop", "traceName": "invoke_agent planner"}


def opened(node, address=None, **variables):
    return Page(node, address or url("tree-tempo", **variables), backend="tempo")


def span(id, parent, name, code=0, message=""):
    place = {"traceID": RUN["traceID"], "spanID": id, "parentSpanID": parent, "serviceName": "shop"}
    times = {"startTime": 1.0, "duration": 2.5, "tags": []}
    return place | times | {"operationName": name, "statusCode": code, "statusMessage": message}


TRACE = frames.tempo_trace(
    "Trace",
    [
        span("0000000000000001", "", "invoke_agent planner", 1),
        span("12e4000000000002", "0000000000000001", "turn 1"),
        span("00000000000000c3", "12e4000000000002", "execute_tool search", 2, "timed out"),
        span("00000000000000d4", "a parent that was lost", "chat scripted"),
    ],
)


@settings(max_examples=40)
@given(NAMES, NAMES)
@example('a" || true || "', "\\")
def test_names_stay_text_in_traceql_and_in_links(node, service, agent):
    page = opened(node, service=service, agent=agent)
    for title in LISTS:
        parsed = node("traceql", query=page.targets[title][0]["query"])
        assert not parsed["errors"]
        patterns = [each[1:-1] for each in parsed["strings"] if each.startswith("`")]
        for pattern, name in zip(patterns, (service, agent, agent), strict=True):
            assert re.fullmatch(pattern, name)
            assert not any(re.fullmatch(pattern, other) for other in ("", "x" * len(name)))

        (row,) = page.table(title, [frames.tempo_traces([RUN])])
        (link,) = row["Run"].links
        sent = parse_qs(urlsplit(link).query)
        assert (sent["var-service"], sent["var-agent"]) == ([service], [agent])


def test_a_click_with_all_chosen_keeps_it_and_asks_for_the_run(node):
    page = opened(node)
    (row,) = page.table(LISTS[0], [frames.tempo_traces([RUN])])
    clicked = opened(node, *row["Run"].links)
    for title in LISTS:
        assert clicked.targets[title] == page.targets[title]
        assert not node("traceql", query=page.targets[title][0]["query"])["errors"]
    for title in ("Tree", "Waterfall"):
        assert clicked.targets[title] == [
            {"refId": "Trace", "queryType": "traceql", "query": RUN["traceID"]}
        ]


@pytest.mark.parametrize(("right", "wrong"), [("&&", "and"), (" }", ""), ("| select", "select")])
def test_the_parser_refuses_a_mistake(node, right, wrong):
    query = opened(node).targets[LISTS[0]][0]["query"]
    assert node("traceql", query=query.replace(right, wrong))["errors"]


def test_the_tree_names_each_step_and_marks_the_failed_one(node):
    page = opened(node)
    nodes, edges = page.tree(TRACE)
    (arc,) = panel_of(page.dashboard, "Tree")["options"]["nodes"]["arcs"]
    assert [
        (n["id"], n["title"], n["subtitle"], n["mainstat"], n[arc["field"]]) for n in nodes
    ] == [
        ("0000000000000001", "invoke_agent planner", "", 2.5, 0),
        ("12e4000000000002", "turn 1", "", 2.5, 0),
        ("00000000000000c3", "execute_tool search", "timed out", 2.5, 1),
        ("00000000000000d4", "chat scripted", "", 2.5, 0),
    ]
    assert len(edges) == 2
    # An edge to a node that is missing would crash the panel.
    assert {end for edge in edges for end in edge} <= {each["id"] for each in nodes}


def test_without_its_transformations_the_tree_shows_only_the_service(node):
    page = opened(node)
    panel_of(page.dashboard, "Tree")["transformations"].clear()
    assert {each["title"] for each in page.tree(TRACE)[0]} == {"shop"}


def test_an_unknown_transformation_or_unit_is_refused(node):
    page = opened(node)
    panel_of(page.dashboard, "Waterfall")["fieldConfig"]["defaults"]["unit"] = "seconds"
    with pytest.raises(GrafanaError, match="unknown unit"):
        page.show("Waterfall", TRACE)
    panel_of(page.dashboard, "Tree")["transformations"][0]["id"] = "calculate"
    with pytest.raises(GrafanaError, match='"calculate" not found'):
        page.tree(TRACE)
