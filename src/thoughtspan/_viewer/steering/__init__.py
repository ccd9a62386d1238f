"""Requests that wait for a person, the controls of a run, and the audit log."""
