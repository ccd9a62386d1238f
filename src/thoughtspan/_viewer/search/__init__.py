"""Finds stored steps by their words or their meaning, and runs that are alike."""
