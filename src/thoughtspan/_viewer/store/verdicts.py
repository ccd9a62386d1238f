"""Keeps a run's verdict current, at a cost in proportion to the spans that arrive.

Judging takes a look at every step. So each arrival earns a few looks, and the run is judged when
it has earned enough or has a new status. Until then its verdict is `due`, and the viewer's upkeep
sees to it, as it does when a step is about to stall.
"""

import json
import sqlite3
from collections.abc import Collection

from thoughtspan._model.run import Step
from thoughtspan._reading.findings import findings_in, unended, verdict
from thoughtspan._reading.findings.survey import Survey
from thoughtspan._viewer.shapes import Verdict
from thoughtspan._viewer.store import rows

# What the upkeep may look at, which takes about a sixth of the writing thread's time.
STEPS_A_SECOND = 8000
_LOOKS_A_WRITE = 12

# A verdict, and when it must be judged again, in seconds since 1970.
Ruling = tuple[Verdict, float | None]


class Judge:
    def __init__(self, db: sqlite3.Connection, trace: int) -> None:
        self._db, self._trace = db, trace
        self._earned = 0
        self._statuses: set[str | None] = set()

    def after(
        self, changes: int, steps: Collection[Step], status: str | None, now: float
    ) -> Ruling:
        self._earned += _LOOKS_A_WRITE + changes
        # Each status counts once, since a run may go back and forth with every span.
        can_wait = self._earned < len(steps) and status in self._statuses
        self._statuses.add(status)
        query = "SELECT summary, due FROM runs WHERE trace = ?"
        if not (row := can_wait and self._db.execute(query, (self._trace,)).fetchone()):
            return self.judge(steps, now)
        run, due = json.loads(row[0]), now + len(steps) / STEPS_A_SECOND
        standing: Verdict = {
            "verdict": run["verdict"],
            "verdict_step": run["verdict_step"],
            "verdict_severity": run["verdict_severity"],
        }
        return standing, min(row[1] or due, due)

    def judge(self, steps: Collection[Step], now: float) -> Ruling:
        self._earned = 0
        run, at = Survey(steps), round(now * 1e9)
        found, stall = findings_in(run, at), unended.next_stall(run, at)
        told: Verdict = {
            "verdict": rows.line(verdict(found)),
            "verdict_step": found[0].steps[0].id if found else None,
            "verdict_severity": found[0].severity if found else None,
        }
        return told, stall and stall / 1e9
