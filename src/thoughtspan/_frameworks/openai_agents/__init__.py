"""The OpenAI Agents SDK. This is imported only after the application has imported that."""

from thoughtspan._frameworks.openai_agents.patches import install, uninstall
from thoughtspan._frameworks.openai_agents.runs import end_open_runs

__all__ = ["end_open_runs", "install", "uninstall"]
