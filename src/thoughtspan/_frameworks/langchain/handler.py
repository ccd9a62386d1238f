"""The callback handler. It keeps nothing itself, and attaches no context that it must detach."""

from collections.abc import Mapping
from typing import Any

from langchain_core.callbacks.base import BaseCallbackHandler
from langchain_core.outputs import LLMResult

from thoughtspan._frameworks.langchain import chains, internals, models, streams, tools, tree
from thoughtspan._frameworks.langchain.turns import ExecutorTurns
from thoughtspan._model.vocabulary import Operation
from thoughtspan._recording.guard import guarded
from thoughtspan._recording.recorder import Recorder
from thoughtspan._recording.steps import ModelStep, RetrievalStep, ToolStep, current_step


def _begin(
    serialized: Any, event: Mapping[str, Any], *, tool: bool = False
) -> tuple[tree.Node, Recorder | None, Mapping[str, Any], Mapping[str, Any]]:
    """The run's node and recorder, its metadata, and the variables of the method that runs it."""
    name = event.get("name")
    if serialized and (tool or not name):
        name = serialized.get("name") or (serialized.get("id") or [name])[-1]
    name = name if isinstance(name, str) else ""
    node = tree.begin(event["run_id"], event.get("parent_run_id"), name, tool=tool)
    if node.recorder is None:
        return node, None, {}, {}
    metadata, caller = event.get("metadata") or {}, internals.caller()
    if node.parent is None:
        node.label(metadata, caller.get("config"))
    return node, node.recorder, metadata, caller


def _model_start(operation: Operation, prompt: Any, event: Mapping[str, Any]) -> None:
    node, recorder, metadata, caller = _begin(None, event)
    if recorder is not None:
        model = event["model"] if "model" in event else caller.get("self")
        models.start(node, recorder, prompt, metadata, event, model, operation)
    tree.offer(node, "model")


def _executor(run_id: object) -> ExecutorTurns | None:
    node = tree.find(run_id)
    return node.turns if node and node.is_agent and isinstance(node.turns, ExecutorTurns) else None


class Handler(BaseCallbackHandler):
    # Otherwise, under async, each callback runs in a thread and a context of its own.
    run_inline = True

    def __reduce__(self) -> str:
        """A copied or pickled configuration still holds the one handler."""
        return "HANDLER"

    @guarded
    def on_chain_start(self, serialized: Any, inputs: Any, **event: Any) -> None:
        node, recorder, metadata, caller = _begin(serialized, event)
        if recorder is not None:
            # A parent that we do not know may be a LangSmith run inside one that we do.
            outermost = node.parent is None and (
                event.get("parent_run_id") is None or current_step(node.context) is None
            )
            run_type, owner = event.get("run_type"), caller.get("self")
            owner = internals.executor_of(owner) or owner
            chains.start(node, recorder, inputs, metadata, run_type, owner, outermost=outermost)
        tree.offer(node, "chain")

    @guarded
    def on_chain_end(self, outputs: Any, *, run_id: object, **event: Any) -> None:
        if (node := tree.take(run_id)) is None or node.recorder is None:
            return
        chains.end(
            node,
            outputs,
            event.get("inputs"),
            cut_short="inputs" in event and internals.left_unread(),
        )

    @guarded
    def on_chain_error(self, error: BaseException, *, run_id: object, **event: Any) -> None:
        if (node := tree.take(run_id)) is not None:
            chains.error(node, error, event.get("inputs"))

    on_tool_error = on_retriever_error = on_chain_error

    @guarded
    def on_agent_action(self, action: Any, *, run_id: object, **event: Any) -> None:
        if (turns := _executor(run_id)) is not None:
            turns.acted(action)

    @guarded
    def on_agent_finish(self, finish: Any, *, run_id: object, **event: Any) -> None:
        if (turns := _executor(run_id)) is not None:
            turns.finished(finish)

    @guarded
    def on_chat_model_start(self, serialized: Any, messages: Any, **event: Any) -> None:
        _model_start(Operation.CHAT, messages[0], event)

    @guarded
    def on_llm_start(self, serialized: Any, prompts: Any, **event: Any) -> None:
        _model_start(Operation.TEXT_COMPLETION, prompts, event)

    @guarded
    def on_llm_new_token(self, token: Any, *, run_id: object, **event: Any) -> None:
        node = tree.find(run_id)
        if node and isinstance(step := node.step, ModelStep):
            if step.first_chunk is None:
                step.chunk(empty=models.is_empty(token, event.get("chunk")))
            if step.recorder.live is not None:
                streams.token(step, token, event.get("chunk"))

    @guarded
    def on_stream_event(self, event: Any, *, run_id: object, **_: Any) -> None:
        node = tree.find(run_id)
        if node and isinstance(step := node.step, ModelStep):
            if step.first_chunk is None:
                kind = event["event"]
                step.chunk(empty=kind not in ("content-block-delta", "content-block-finish"))
            if step.recorder.live is not None:
                streams.event(step, event)

    @guarded
    def on_llm_end(self, response: LLMResult, *, run_id: object, **event: Any) -> None:
        if (node := tree.take(run_id)) and isinstance(node.step, ModelStep):
            models.end(node, node.step, response)

    @guarded
    def on_llm_error(self, error: BaseException, *, run_id: object, **event: Any) -> None:
        if (node := tree.take(run_id)) is not None:
            # A stream that broke off may have reported what it had cost so far.
            if isinstance(node.step, ModelStep) and event.get("response") is not None:
                models.record_usage(node.step, event["response"])
            chains.error(node, error)

    @guarded
    def on_tool_start(self, serialized: Any, input_str: str, **event: Any) -> None:
        node, recorder, metadata, caller = _begin(serialized, event, tool=True)
        if recorder is not None:
            arguments = input_str if event.get("inputs") is None else event["inputs"]
            call_id = event.get("tool_call_id", caller.get("tool_call_id"))
            tools.start_tool(node, recorder, arguments, call_id, metadata, caller.get("self"))
        tree.offer(node, "tool")

    @guarded
    def on_tool_end(self, output: Any, *, run_id: object, **event: Any) -> None:
        if (node := tree.take(run_id)) and isinstance(node.step, ToolStep):
            tools.end_tool(node, node.step, output)

    @guarded
    def on_retriever_start(self, serialized: Any, query: str, **event: Any) -> None:
        node, recorder, metadata, caller = _begin(serialized, event)
        if recorder is not None:
            tools.start_retrieval(node, recorder, query, metadata, caller.get("self"))
        tree.offer(node, "retriever")

    @guarded
    def on_retriever_end(self, documents: Any, *, run_id: object, **event: Any) -> None:
        if (node := tree.take(run_id)) and isinstance(node.step, RetrievalStep):
            tools.record_documents(node.step, documents)
            node.step.end()


HANDLER = Handler()
