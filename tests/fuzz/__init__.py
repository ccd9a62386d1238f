"""Fuzzes our readers for a bounded time, under a cap on memory: `make fuzz`."""
