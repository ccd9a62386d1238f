"""Importing the package, or starting a command, does no more than it must."""

import subprocess
import sys
from textwrap import dedent


def test_importing_starts_nothing():
    code = """
        import sys, threading
        events = []
        sys.addaudithook(lambda event, _: event.startswith(("socket.", "sqlite3.")) and events.append(event))
        import thoughtspan
        assert not any(name.startswith("opentelemetry") for name in sys.modules)
        from thoughtspan import *
        from opentelemetry import trace
        assert type(trace.get_tracer_provider()) is trace.ProxyTracerProvider
        assert not any(name.startswith(("langchain", "langgraph", "fastapi", "rich")) for name in sys.modules)
        assert (threading.active_count(), events) == (1, [])
    """
    result = subprocess.run([sys.executable, "-c", dedent(code)], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_reading_the_command_line_loads_no_heavy_library():
    code = """
        import sys
        before = set(sys.modules)
        from thoughtspan._cli import parser
        parser().format_help()
        print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
    """
    result = subprocess.run([sys.executable, "-c", dedent(code)], capture_output=True, text=True)
    assert (set(result.stdout.split()) - {"typing_extensions"}, result.stderr) == (
        {"thoughtspan"},
        "",
    )
