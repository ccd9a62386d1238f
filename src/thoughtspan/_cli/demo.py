"""Run real LangGraph agents on a scripted model, and print the tree."""

import argparse
import os
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlsplit

from thoughtspan._cli.errors import CommandError, refuse, require_extra
from thoughtspan._model import settings
from thoughtspan._model.vocabulary import Content
from thoughtspan._setup.launch import wrong_settings

_SCENARIOS = ("trip", "trip-fixed", "assistant", "failing")
_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scenario", choices=_SCENARIOS, type=str.lower, help="default: trip")
    parser.add_argument("--model", help="run the assistant on this real model")
    parser.add_argument(
        "--base-url",
        default=os.environ.get("OPENAI_BASE_URL"),
        help="the real model's OpenAI-compatible address (default: $OPENAI_BASE_URL)",
    )
    parser.add_argument("--prompt", help="what to ask the real model")
    parser.add_argument("--no-view", action="store_true", help="use the terminal only")


def execute(args: argparse.Namespace) -> int:
    refuse([*wrong_settings(), *_misuses(args)])
    chosen, _ = settings.load()
    require_extra("demo", "rich", "langchain", "langgraph", "langchain_openai")
    from thoughtspan._cli.tree import as_text, print_runs
    from thoughtspan._reading.runs import build_runs
    from thoughtspan._reading.sdk import from_sdk
    from thoughtspan._setup.pipeline import flush

    content = chosen.content if os.environ.get("THOUGHTSPAN_CONTENT", "").strip() else Content.STEP
    if args.model:
        print(f"Real LangGraph agents on the real model {as_text(args.model)}.")
    else:
        print("Real LangGraph agents on a scripted model: fixed replies, estimated tokens.")
    print(f"Content level: {content}. Outside the demo the default is none.\n", flush=True)
    exporting = any(os.environ.get(name, "").strip() for name in _ENDPOINTS)
    play, failure = _scenario(args), None
    ended = _record(content, exporting=exporting)
    try:
        play()
    except Exception as error:
        if not args.model:
            raise
        failure = error
    runs = build_runs(map(from_sdk, ended()))
    print_runs(runs)
    if not runs:
        print("Nothing was recorded: OTEL_SDK_DISABLED or OTEL_TRACES_SAMPLER left the run out.")
    elif exporting:
        delivered = flush()
        print(f"\n{'Exported' if delivered else 'Could not export'} trace {runs[0].id}.")
        if not delivered:
            print("`thoughtspan doctor` looks for the cause.")
            return 1
    if failure is not None:
        print(f"\nThe run failed with {type(failure).__name__}; the tree shows where.")
    return int(failure is not None)


def _misuses(args: argparse.Namespace) -> Iterator[str]:
    if args.model and args.scenario not in (None, "assistant"):
        yield "--model works with the assistant scenario only"
    if args.model and not args.base_url:
        yield "--model needs --base-url or OPENAI_BASE_URL, such as http://127.0.0.1:8080/v1"
    if args.prompt and not args.model:
        yield "--prompt needs --model: the scripted model knows one question"


def _scenario(args: argparse.Namespace) -> Callable[[], None]:
    from thoughtspan._demo import assistant, failing, trip

    if args.model:
        real = _real_model(args.model, args.base_url)
        return lambda: assistant.run(real, args.prompt)
    if args.scenario == "assistant":
        return lambda: assistant.run(None, None)
    if args.scenario == "failing":
        return failing.run
    return lambda: trip.run(faults=args.scenario != "trip-fixed")


def _real_model(name: str, address: str) -> Any:
    from langchain_openai import ChatOpenAI
    from pydantic import SecretStr

    try:
        valid = urlsplit(address).scheme in ("http", "https")
    except ValueError:
        valid = False
    if not valid:
        raise CommandError("--base-url must be an http:// or https:// address")
    key = SecretStr(os.environ.get("OPENAI_API_KEY") or "none")
    return ChatOpenAI(model=name, base_url=address, api_key=key, max_completion_tokens=1024)


def _record(content: Content, *, exporting: bool) -> Callable[[], Any]:
    """Start recording. Returns a function that gives the spans so far."""
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    from thoughtspan._setup.instrumentor import ThoughtspanInstrumentor
    from thoughtspan._setup.pipeline import init

    provider: Any
    if exporting:
        named = "service.name" in os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "")
        named = named or "OTEL_SERVICE_NAME" in os.environ
        init(service_name=None if named else "thoughtspan-demo", content=content)
        provider = trace.get_tracer_provider()
    else:
        from opentelemetry.sdk.resources import SERVICE_NAME, Resource

        provider = TracerProvider(resource=Resource({SERVICE_NAME: "thoughtspan-demo"}))
        ThoughtspanInstrumentor().instrument(tracer_provider=provider, content=content)
    memory = InMemorySpanExporter()
    if isinstance(provider, TracerProvider):
        provider.add_span_processor(SimpleSpanProcessor(memory))
    return memory.get_finished_spans
