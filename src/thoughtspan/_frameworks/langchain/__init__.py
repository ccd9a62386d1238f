"""LangChain and LangGraph. Nothing of theirs is imported until the application imports it."""

from thoughtspan._frameworks.langchain.patches import install, uninstall
from thoughtspan._frameworks.langchain.tree import end_open_runs

__all__ = ["end_open_runs", "install", "uninstall"]
