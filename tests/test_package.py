"""What `import thoughtspan` offers, and that it does nothing else."""

import inspect
import subprocess
import sys
from textwrap import dedent

from inline_snapshot import snapshot

import thoughtspan
from thoughtspan import testing


def surface(module):
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isclass(value):
            yield name, [key for key in vars(value) if not key.startswith("_")]
        else:
            yield name, list(inspect.signature(value).parameters) if callable(value) else None


def test_the_public_names_are_a_promise():
    assert dict(surface(thoughtspan)) == snapshot(
        {
            "Rejected": [],
            "RunCancelled": [],
            "RunSampler": ["on_start", "on_end", "force_flush", "shutdown"],
            "StepHandle": ["record", "handoff", "fail"],
            "ThoughtspanInstrumentor": ["instrumentation_dependencies"],
            "__version__": None,
            "attributes": ["custom", "user", "conversation", "more"],
            "current_step": [],
            "feedback": [],
            "flush": ["timeout"],
            "gate": ["name", "approve", "otherwise", "rules"],
            "init": ["service_name", "options"],
            "step": ["name", "type", "model", "provider", "input"],
        }
    )
    assert dict(surface(testing)) == snapshot(
        {
            "Capture": ["spans", "thoughts", "tree"],
            "capture": ["options"],
            "replay": ["steps", "real"],
        }
    )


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
