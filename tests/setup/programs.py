"""Runs small programs in processes of their own, always aimed at a sink."""

import contextlib
import os
import signal
import subprocess
import sys
from textwrap import dedent

RUN = [sys.executable, "-m", "thoughtspan", "run", "--"]
PRELUDE = """\
import os, signal, sys, threading, time
import thoughtspan
from opentelemetry import metrics, trace
def span(name, **attributes):
    trace.get_tracer("app").start_span(name, attributes=attributes).end()
def count(amount=1):
    metrics.get_meter("app").create_counter("things").add(amount)
"""


def environment(sink, **variables):
    # Nothing leaves on a timer, so what arrives was sent by the flush or exit under test.
    return {**os.environ, "OTEL_BSP_SCHEDULE_DELAY": "600000", **sink.env, **variables}


def python(code):
    return [sys.executable, "-c", PRELUDE + dedent(code)]


def run(command, sink, *, cwd=None, stdin="", timeout=90, **variables):
    return subprocess.run(
        command,
        env=environment(sink, **variables),
        cwd=cwd,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def succeed(command, sink, **options):
    """The output of a program that must end well and log nothing."""
    result = run(command, sink, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()


@contextlib.contextmanager
def started(command, sink, *, cwd=None, pass_fds=(), **variables):
    with subprocess.Popen(
        command,
        env=environment(sink, **variables),
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        pass_fds=pass_fds,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
