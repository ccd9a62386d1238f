"""A branch never acts on what a person answered in the original."""

from tests.workbench.agents import CARD
from tests.workbench.conftest import attached

PAID = f"pay 10 {CARD}"


def asks_first(bench, run, name):
    bench.forget()
    turn = bench.branch(run, step=bench.steps(run, name)[0]["id"])
    turn = bench.until(turn, lambda now: now["status"] != "running")
    assert (turn["status"], bench.ledger) == ("waiting", [])
    return turn


def refusal(bench, run, name):
    step = bench.steps(run, name)[0]["id"]
    assert bench.post(f"/api/runs/{run}/branches", step=step).status_code == 409
    return bench.branching(run, step=step)["refusal"]


def test_a_branch_from_an_approved_call_asks_again(bench):
    run = bench.resume(bench.start("pay; a"), "approve")
    for name in ("human approve", "turn 1"):
        bench.cancel(asks_first(bench, run, name))
    branch = asks_first(bench, run, "execute_tool pay")
    assert branch["branch_step"] == bench.steps(run, "execute_tool pay")[0]["id"]
    bench.resume(branch, "approve")
    assert bench.ledger == [PAID, "a"]
    bench.forget()
    bench.end(bench.branch(run, step=bench.steps(run, "turn 2")[0]["id"]))
    assert bench.ledger == ["a"]


def test_the_second_of_two_approved_calls_never_runs_unasked(bench):
    run = bench.resume(bench.start("pay pay"), "approve")
    second = max(bench.steps(run, "execute_tool pay"), key=lambda step: step["start"])["id"]
    bench.forget()
    if bench.is_async:  # Each call asks for itself.
        bench.end(bench.branch(run, step=second), "waiting")
    else:
        assert "Branch from that decision" in bench.branching(run, step=second)["refusal"]
    assert bench.ledger == []


def test_what_a_tool_asked_is_about_that_call_alone(bench):
    run = bench.resume(bench.start("ask; a"), "answer", arguments="Porto")
    asks_first(bench, run, "execute_tool ask")
    bench.end(bench.branch(run, step=bench.steps(run, "execute_tool a")[0]["id"]))
    assert bench.ledger == ["a"]


def test_what_a_node_asked_holds_for_the_rest_of_the_turn(tmp_path):
    with attached(tmp_path, "tests.workbench.agents:asking_node") as bench:
        turn = bench.start("Go")
        second = bench.resume(turn, "answer", arguments="yes")
        third = bench.resume(turn, "answer", arguments="yes")
        assert bench.ledger == ["send"]
        assert f"human answer in run {second}" in refusal(bench, second, "step draft")
        assert f"human answer in run {second}" in refusal(bench, third, "step confirm")
        for run, name in ((second, "step ask"), (turn["id"], "step beside")):
            (request,) = bench.pending(asks_first(bench, run, name)["id"])
            assert request["reason"] == "Go on?"


def test_a_breakpoint_is_not_passed_unasked(tmp_path):
    with attached(tmp_path, "tests.workbench.agents:halting") as bench:
        turn = bench.start("Go")
        run = bench.resume(turn, "approve")
        for name in ("step draft", "step send"):
            assert "before the breakpoint" in refusal(bench, run, name)
        asks_first(bench, turn["id"], "step ask")


def test_nor_is_one_at_which_a_parallel_subgraph_had_stopped(tmp_path):
    with attached(tmp_path, "tests.workbench.agents:halting_beside") as bench:
        run = bench.end(bench.start("Go"), "waiting")["id"]
        assert "waited beside this step" in refusal(bench, run, "step two")
        asks_first(bench, run, "step halt")
