"""The route that steerable agents report to, and learn of decisions and controls from."""

import asyncio
import sqlite3
import time

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import ValidationError

from thoughtspan._model import steering as wire
from thoughtspan._viewer import analysis, receiver, replies
from thoughtspan._viewer.access import needs
from thoughtspan._viewer.bell import until_set
from thoughtspan._viewer.context import Context, Shared
from thoughtspan._viewer.steering import desk
from thoughtspan._viewer.steering.state import now
from thoughtspan._viewer.store import approvals, reports, steered

# Findings take a look at every step. Those of a small run are always fresh; those of a large one
# are reused for a multiple of what they cost, and one reply spends only so long on them.
_CHEAP_SECONDS = 0.05
_REUSE = 10
_SECONDS_A_REPLY = 0.5
_KEPT_SECONDS = 60
_FINDINGS_A_RUN = 100

router = APIRouter(dependencies=[needs("ingest")], include_in_schema=False)


@router.post(wire.ROUTE)
async def report(request: Request, context: Shared) -> Response:
    if replies.media_type(request) != replies.JSON:
        raise HTTPException(415, f"The Content-Type must be {replies.JSON}.")
    limit = wire.MAX_REPORT_BYTES
    async with receiver.body_of(request, context, limit, "hold fewer calls at once") as body:
        told = await asyncio.to_thread(_parsed, body)
        await desk.write(context, lambda db: reports.take(db, told, now()))
    end = time.monotonic() + told.wait
    while True:
        changed = context.steering.changed.next
        reply, revision = await desk.read(context, lambda db: _reply(db, told.process))
        is_over = context.closing or revision > told.revision or time.monotonic() >= end
        if reply.decisions or reply.controls or is_over:
            break
        await until_set(changed, end)
    if wanting := [run for run in told.runs if run.findings]:
        found = await asyncio.to_thread(_findings, context, wanting)
        reply = reply.model_copy(update={"findings": found})
    return replies.answer(reply.model_dump())


def _parsed(body: bytearray) -> wire.Report:
    try:
        return wire.Report.model_validate_json(body)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"][:4])) or "body"
        raise HTTPException(400, f"The report cannot be read: {place}: {first['msg']}.") from None


def _reply(db: sqlite3.Connection, process: str) -> tuple[wire.Reply, int]:
    decisions = [
        wire.Decision(
            id=id_,
            request=approval["id"],
            digest=approval["digest"],
            action=made["action"],
            arguments=arguments,
            message=made["message"],
            by=made["who"],
        )
        for id_, approval, arguments in approvals.sent(db, process)
        if (made := approval["decision"]) and made["action"] != "answer"
    ]
    reply = wire.Reply(decisions=decisions, controls=steered.sent(db, process))
    return reply, reports.revision_of(db, process)


def _findings(context: Context, runs: list[wire.OpenRun]) -> list[wire.Finding]:
    known, began = context.steering.findings, time.monotonic()
    for id_, (until, _) in known.copy().items():
        if until < began - _KEPT_SECONDS:
            known.pop(id_, None)
    wanted = []
    for run in sorted(runs, key=lambda run: known.get(run.run, (0,))[0]):  # The stalest first.
        until, found = known.get(run.run, (0.0, []))
        if until <= (start := time.monotonic()) < began + _SECONDS_A_REPLY:
            spent = time.thread_time()
            found = [
                wire.Finding(run=run.run, kind=f["kind"], name=f["name"], message=f["message"])
                for f in analysis.current_findings(context, run.run)
            ]
            spent = time.thread_time() - spent
            known[run.run] = start + _REUSE * spent * (spent > _CHEAP_SECONDS), found
        wanted += [each for each in found if each.kind in run.findings][:_FINDINGS_A_RUN]
    return wanted
