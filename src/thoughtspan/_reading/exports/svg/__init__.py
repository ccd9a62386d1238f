"""Lays diagrams out and writes them as SVG, with no other program."""

from thoughtspan._reading.exports.svg.activity import write_activity
from thoughtspan._reading.exports.svg.networks import write_networks
from thoughtspan._reading.exports.svg.sequence import write_sequence

__all__ = ["write_activity", "write_networks", "write_sequence"]
