"""Reads and writes of a LangGraph store, which fire no callbacks."""

from typing import Any

from opentelemetry import context as otel

from thoughtspan._model.vocabulary import Operation
from thoughtspan._recording.context import Call
from thoughtspan._recording.guard import guarded
from thoughtspan._recording.recorder import recorder_for
from thoughtspan._recording.steps import MemoryStep, current_step

METHODS = {
    "get": Operation.SEARCH_MEMORY,
    "search": Operation.SEARCH_MEMORY,
    "list_namespaces": Operation.SEARCH_MEMORY,
    "put": Operation.UPSERT_MEMORY,
    "delete": Operation.DELETE_MEMORY,
}


class _Access(Call):
    __slots__ = ("_given", "_step")

    def __init__(self, step: MemoryStep, given: dict[str, Any]) -> None:
        super().__init__(step.context)
        self._step = step
        self._given = given

    def returned(self, value: Any) -> None:
        self._record(value)
        self._step.end()

    @guarded
    def _record(self, value: Any) -> None:
        if self._step.operation is Operation.SEARCH_MEMORY:
            items = value if isinstance(value, list) else [] if value is None else [value]
            self._step.touched([_record(item) for item in items])
        else:
            self._step.touched(
                [{"id": self._given.get("key"), "content": self._given.get("value")}]
            )

    def raised(self, error: BaseException) -> None:
        self._step.raised(error)


def _record(item: Any) -> dict[str, Any]:
    if isinstance(item, tuple):  # A namespace.
        return {"content": item}
    score = getattr(item, "score", None)
    return {"id": item.key, "content": item.value} | ({} if score is None else {"score": score})


@guarded
def begin(method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
    context = otel.get_current()
    around, recorder = current_step(context), recorder_for(context)
    # Outside a run a store is only a database; inside an access it calls itself.
    if recorder is None or around is None or around.run.ended or isinstance(around, MemoryStep):
        return None
    given = dict(zip(("store", "namespace", "key", "value"), args, strict=False)) | kwargs
    step = MemoryStep(recorder, context, METHODS[method], type(given["store"]).__name__)
    step.read({key: given[key] for key in ("namespace", "key", "filter") if given.get(key)})
    if isinstance(given.get("query"), str):
        step.searched(given["query"])
    return _Access(step, given)
