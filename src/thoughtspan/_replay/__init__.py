"""Feeds a recorded run to an agent, and compares the path that it takes with the record."""
