import pytest

from thoughtspan._recording import classify

NODES = {
    "planning": "plan planner Planner create_plan makePlan replan task-planning decompose_query",
    "reflection": "reflect self_reflection Critic critique_draft gradeDocuments critique_plan",
    "step": "execute_plan run_plan load_plan airplane explanation planet upgrade critical 规划 a1",
}


@pytest.mark.parametrize(
    ("expected", "name"), [(kind, name) for kind, names in NODES.items() for name in names.split()]
)
def test_a_nodes_type_comes_from_the_words_of_its_name(expected, name):
    assert classify.node_type(name) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("write_todos", "planning"),
        ("TodoWrite", "planning"),
        ("update_plan", "planning"),
        ("get_phone_plan", "tool_call"),
        ("list_todos", "tool_call"),
    ],
)
def test_only_a_to_do_tool_is_planning(name, expected):
    assert classify.tool_type(name) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"reason": "Why"}, "Why"),
        ('{"next": "a", "rationale": "Why"}', "Why"),
        ({"task_description": "Do it"}, "Do it"),
        ({"reason": 5}, None),
        ("{not JSON", None),
        ("Plain text", None),
        (None, None),
    ],
)
def test_the_stated_reason(value, expected):
    assert classify.stated_reason(value) == expected
