"""CrewAI. This is imported only after the application has imported that."""

from thoughtspan._frameworks.crewai.patches import install, uninstall
from thoughtspan._frameworks.crewai.tree import end_open_runs

__all__ = ["end_open_runs", "install", "uninstall"]
