"""Removes secrets and personal data from text before it is recorded."""

from thoughtspan._recording.redaction.redactor import SECRET_MARKER, Redactor

__all__ = ["SECRET_MARKER", "Redactor"]
