"""The routes that explain and compare runs."""

from fastapi import APIRouter, HTTPException, Response

from thoughtspan._reading import diff, findings
from thoughtspan._viewer.access import needs
from thoughtspan._viewer.api import RunId, stored_run
from thoughtspan._viewer.context import Context, Shared
from thoughtspan._viewer.replies import answer

router = APIRouter(prefix="/api", tags=["Runs"], dependencies=[needs("read")])


@router.get("/runs/{id}/findings", response_model=findings.Findings)
def get_findings(id: RunId, context: Shared) -> Response:
    """What went wrong, as `thoughtspan explain --json` gives it for a run."""
    return answer(findings.as_json(stored_run(context, id)))


def current_findings(context: Context, id: str) -> list[findings.StatedFinding]:
    """For the steering rules that name a kind. A run that has not arrived has none."""
    try:
        return findings.as_json(stored_run(context, id))["findings"]
    except HTTPException:
        return []


@router.get("/diff", response_model=diff.Comparison)
def get_diff(a: RunId, b: RunId, context: Shared) -> Response:
    """Two runs, with their steps aligned."""
    return answer(diff.compare(stored_run(context, a), stored_run(context, b)))
