"""Where the workbench meets the viewer's requests, controls and audit log."""

import asyncio
import sqlite3

from fastapi import HTTPException

from thoughtspan._model import workbench as wire
from thoughtspan._viewer.context import Context
from thoughtspan._viewer.steering import desk
from thoughtspan._viewer.workbench.threads import Turn


async def record_start(context: Context, who: str, agent: str, turn: Turn) -> None:
    action, detail = "start", f"turn {len(turn.thread.turns)} of {turn.thread.id}"
    if origin := turn.branch_of:
        place = f"step {origin['step']}" if origin["step"] else "the start"
        action, detail = "branch", f"from {place} of run {origin['run']}"
    await desk.record(context, who, action, run=turn.runs[0], agent=agent, detail=detail)


async def stop(context: Context, who: str, agent: str, run: str, why: str) -> None:
    """A steerable run is cancelled by its own control, which also ends a wait at its gate."""
    try:
        await desk.write(context, lambda db: desk.control(db, run, {"action": "cancel"}, who))
    except HTTPException:
        await desk.record(context, who, "cancel", run=run, agent=agent, detail=why)


async def holds(context: Context, run: str) -> bool:
    """Whether the run waits for a person."""

    def held(db: sqlite3.Connection) -> bool:
        state = desk.overview(db, run)
        return any(each["state"] == "paused" for each in state["runs"]) or any(
            each["status"] == "pending" for each in state["requests"]
        )

    return await desk.read(context, held)


class _Unanswered(Exception):
    pass


async def ask(
    context: Context, run: str, agent: str, questions: list[wire.Question]
) -> list[wire.Answer] | str:
    """The answers to all, or why the run will not be resumed."""

    async def one(question: wire.Question) -> wire.Answer:
        shown = question.model_dump(exclude={"key", "is_tool_call"})
        decision = (await desk.ask(context, run=run, agent=agent, **shown))["decision"]
        if decision is None:
            raise _Unanswered("The viewer stopped before anybody answered.")
        if decision["action"] == "reject" and not question.is_tool_call:
            raise _Unanswered(f"Rejected by {decision['who']}. {decision['message']}".strip())
        return wire.Answer(
            question=question,
            action=decision["action"],
            value=decision["arguments"],
            message=decision["message"],
            by=decision["who"],
        )

    asking = [asyncio.create_task(one(question)) for question in questions]
    try:
        return await asyncio.gather(*asking)
    except _Unanswered as why:
        return str(why)
    finally:
        for task in asking:
            if not task.cancelling():  # A second cancel would cut its withdrawal short.
                task.cancel()
        await asyncio.wait(asking)
