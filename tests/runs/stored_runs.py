"""Runs whose lines a test states outright, stored as a client would store them."""

from evalog.schemas.api.runs import RunInfo
from evalog.sdk.client import current_client


def line(number, outputs=None, *, error=None, rationale=None, tags=None, **scores):
    """The line for the record `number`. One with an error has failed."""
    inputs = {"question": f"Question {number}?"}
    return {
        "number": number,
        "status": "failed" if error else "completed",
        "record_id": f"record-{number}",
        "inputs": inputs,
        "outputs": outputs,
        "error": error,
        "scores": scores,
        "notes": {name: {"rationale": rationale} for name in scores if rationale},
        "data": {"inputs": inputs, "expectations": {}, "tags": tags or {}},
    }


def stored_run(name, lines, status="completed", report=None, **setup):
    """Returns the id of a run that has ended with these lines."""
    client = current_client()
    run_id = client.post("/runs", RunInfo, {"name": name, **setup}).run_id
    client.post(
        f"/runs/{run_id}/updates", RunInfo, {"lines": lines, "report": report, "end": {"status": status}}
    )
    return run_id
