"""Nodes and tasks that LangGraph's cache answers. No callback fires for them."""

from typing import Any

from opentelemetry import context as otel

from thoughtspan._frameworks.langchain import internals, tree
from thoughtspan._recording.context import Call
from thoughtspan._recording.graphs import START
from thoughtspan._recording.guard import guarded
from thoughtspan._recording.steps import NodeStep


@guarded
def begin(args: tuple[Any, ...], _: object) -> Call | None:
    """A graph's loop asks its cache, which it does before each round and for each task."""
    loop = args[0]
    graph = loop.cache is not None and tree.find(getattr(loop.manager, "run_id", None))
    return _Lookup(graph) if graph and graph.step is not None and not graph.unsampled else None


class _Lookup(Call):
    __slots__ = ("_graph",)

    def __init__(self, graph: tree.Node) -> None:
        super().__init__(otel.get_current())
        self._graph = graph

    def returned(self, value: Any) -> None:
        for task in value:
            _record(self._graph, task)


@guarded
def _record(graph: tree.Node, task: Any) -> None:
    if task.name == START:
        return
    metadata = task.config.get("metadata") or {}
    # A functional task belongs to the node or task that called it.
    parent = tree.find(internals.run_of(task.config)) or graph
    if parent is graph and graph.path is not None:
        graph.path.visit(task.name, metadata.get("langgraph_step"))
    if parent.recorder is None or parent.is_agent:
        return
    node = tree.Node(None, task.name, parent, parent.inner_context())
    parent.children.discard(node)
    runnable = internals.node_runnable(parent.graph, task.name, task.proc)
    step = NodeStep(
        parent.recorder,
        node.context,
        task.name,
        declared=node.declared(metadata),
        function=internals.function(runnable),
    )
    step.was_cached()
    if step.wants_content:
        step.wrote(internals.written(task))
    step.end()
