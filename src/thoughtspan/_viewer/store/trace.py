"""One stored trace, with enough of it in memory to add a span at the cost of what it changes."""

import json
import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import replace

from thoughtspan._model.run import Span
from thoughtspan._model.vocabulary import Status
from thoughtspan._reading.totals import Totals
from thoughtspan._reading.tree import Tree
from thoughtspan._viewer.shapes import StepFacts
from thoughtspan._viewer.store import records, rows, verdicts
from thoughtspan._viewer.store.records import Record

_SAVE_RUN = """REPLACE INTO runs (
    trace, id, sequence, start, status, name, service, conversation, resumes, branch_of,
    failed_steps, input_tokens, output_tokens, cost, due, words, summary
) VALUES (
    :trace, :id, :sequence, :start, :status, :name, :service, :conversation, :resumes, :branch_of,
    :failed_steps, :input_tokens, :output_tokens, :cost, :due, :words, :summary
)"""


class Trace:
    """`tick` gives the next number in the store's sequence of changes."""

    def __init__(
        self, db: sqlite3.Connection, key: int, tick: Callable[[], int], clock: Callable[[], float]
    ) -> None:
        self._db, self.key, self._tick, self._clock = db, key, tick, clock
        self._origins = dict(db.execute("SELECT data, key FROM origins WHERE trace = ?", (key,)))
        self._tree, self._totals = Tree(), Totals()
        self._judge = verdicts.Judge(db, key, self._tree, self._totals)
        spans = (rows.structure(record.span) for record in records.stored(db, key))
        self._totals.update(self._tree.add(spans))
        self.sequence = 0

    def __len__(self) -> int:
        return len(self._tree)

    @property
    def has_ended(self) -> bool:
        return isinstance(self._totals.status, Status)

    def add(self, arrived: Iterable[Record], lease: str | None) -> None:
        best: dict[str, Record] = {}
        for record in arrived:
            id_ = record.span.id
            rival = best.get(id_)
            if rival is None and id_ in self._tree:
                rival = next(records.stored(self._db, self.key, id_))
            if rival is None or record.rank > rival.rank:
                best[id_] = record
        self._db.executemany(
            """INSERT INTO spans (trace, id, origin, lease, data) VALUES (?, ?, ?, ?, ?)
            ON CONFLICT (trace, id) DO UPDATE
            SET origin = excluded.origin, lease = excluded.lease, data = excluded.data""",
            [
                (self.key, span.id, self._origin(origin), None if span.end else lease, data)
                for span, data, origin in best.values()
            ],
        )
        spans = [record.span for record in best.values()]
        self.derive([s if s.end or not lease else replace(s, alive=True) for s in spans])

    def derive(self, spans: list[Span]) -> None:
        """Brings the rows up to date with these spans, which are stored already."""
        if not spans:
            return
        changed = self._tree.add(map(rows.structure, spans))
        self._totals.update(changed)
        facts = {span.id: rows.facts(span) for span in spans if span.is_step}
        new, moved = [], []
        for step in changed:
            row = self._tick(), self.key, step.id, rows.dumps(rows.place(step, self._tree))
            if step.id in facts:
                new.append((*row, rows.dumps(facts[step.id])))
            else:
                moved.append(row)
        self._db.executemany("REPLACE INTO steps VALUES (?, ?, ?, ?, ?)", new)
        self._db.executemany(
            """UPDATE steps SET sequence = :sequence, place = :place
            WHERE trace = :trace AND id = :id AND place != :place""",
            [dict(zip(("sequence", "trace", "id", "place"), row, strict=True)) for row in moved],
        )
        if changed:
            ruling = self._judge.after(len(changed), self._clock())
            self._summarise(lambda id_: facts.get(id_) or self._facts(id_), ruling)
        self.sequence = self._tick()
        self._db.execute("UPDATE traces SET sequence = ? WHERE key = ?", (self.sequence, self.key))

    def judge(self) -> None:
        """Brings the verdict up to date. The feed hears of it only if it has changed."""
        verdict, due = self._judge.judge(self._clock())
        query = "UPDATE runs SET due = ? WHERE trace = ?"
        self._db.execute(query, (due, self.key))
        query = "SELECT summary FROM runs WHERE trace = ?"
        run = json.loads(self._db.execute(query, (self.key,)).fetchone()[0])
        if run | verdict != run:
            self._summarise(self._facts, (verdict, due))

    def _origin(self, data: bytes) -> int:
        if data not in self._origins:
            added = self._db.execute("INSERT INTO origins VALUES (NULL, ?, ?)", (self.key, data))
            self._origins[data] = added.lastrowid
        return int(self._origins[data])

    def _facts(self, step_id: str) -> StepFacts:
        query = "SELECT facts FROM steps WHERE trace = ? AND id = ?"
        facts: StepFacts = json.loads(self._db.execute(query, (self.key, step_id)).fetchone()[0])
        return facts

    def _summarise(self, facts_of: Callable[[str], StepFacts], ruling: verdicts.Ruling) -> None:
        verdict, due = ruling
        run = rows.summary(self._tree, self._totals, facts_of, verdict)
        texts = run["id"], run["name"], run["prompt"], run["answer"], run["error"] or ""
        columns = {
            **run,
            "trace": self.key,
            "sequence": self._tick(),
            "due": due,
            # A sum may be too large for SQLite's integers.
            "input_tokens": run["input_tokens"] and float(run["input_tokens"]),
            "output_tokens": run["output_tokens"] and float(run["output_tokens"]),
            "words": "\n".join(texts).casefold(),
            "summary": rows.dumps(run),
        }
        self._db.execute(_SAVE_RUN, columns)
        if run["resumes"]:
            announce(self._db, run["resumes"], self._tick())


def announce(db: sqlite3.Connection, run_id: str, sequence: int) -> None:
    """Has the feed send a run again, whose `resumed_by` may have changed."""
    db.execute(
        "UPDATE runs SET sequence = ? WHERE trace = (SELECT key FROM traces WHERE id = ?)",
        (sequence, run_id),
    )
