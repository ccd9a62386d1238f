"""Lets a person approve, pause and correct a run. Unlike tracing, this fails closed."""
