"""Runs in other formats. A diagram is first told in no language, and then written in one."""

from thoughtspan._reading.exports.data import UNFINISHED, ExportedRun, as_json

__all__ = ["UNFINISHED", "ExportedRun", "as_json"]
