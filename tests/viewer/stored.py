"""Writes to and reads from a store without a server."""

from dataclasses import replace

from tests.viewer.servers import shaped, traces
from thoughtspan._viewer import shapes
from thoughtspan._viewer.store import listing, records
from thoughtspan._viewer.store.changes import Follower


def add(writer, spans, lease=None):
    writer.add(records.split(traces(spans))[0], lease)


def opened(span):
    return replace(span, end=0)


def moved(spans, trace, **fields):
    return [replace(span, trace_id=trace, **fields) for span in spans]


def runs(database, **selection):
    with database.reading() as db:
        return listing.runs(db, listing.Selection(**selection), None, 500)[0]


def steps(database, run_id):
    with database.reading() as db:
        return {step["id"]: step for step in listing.steps(db, run_id)}


class Mirror:
    """Does with the feed what a page does."""

    def __init__(self, database, cursor=None, run=None):
        self.runs, self.steps, self.cursor = {}, {}, cursor
        self._database, self._run = database, run
        self.reconnect()

    def reconnect(self):
        self._follower = Follower(self._database, self.cursor, self._run)

    def take(self):
        message = shaped(shapes.FeedMessage, self._follower.next().text)
        self.cursor = message["cursor"]
        for id_ in list(self.runs) if message["type"] == "reset" else message["deleted"]:
            self.runs.pop(id_, None)
            self.steps.pop(id_, None)
        for change in message["changes"]:
            id_ = change["run"]["id"]
            self.runs[id_] = change["run"]
            self.steps.setdefault(id_, {}).update({step["id"]: step for step in change["steps"]})
        return message

    def catch_up(self):
        while self.take()["more"]:
            pass
