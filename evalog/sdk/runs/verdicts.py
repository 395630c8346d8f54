"""Under pytest, a failed verdict notes whether anyone looked at it."""

from typing import Any

from msgspec.structs import asdict

from evalog.schemas.api.gates import GateVerdict
from evalog.sdk.runs.gate_watch import FailedGate, watches


class _WatchedVerdict(GateVerdict, dict=True):
    def __getattribute__(self, name: str) -> Any:
        if name in GateVerdict.__struct_fields__ and (gate := vars(self).get("gate")):
            gate.was_read = True
        return super().__getattribute__(name)


def watched(verdict: GateVerdict) -> GateVerdict:
    if verdict.passed or not watches:
        return verdict
    copy = _WatchedVerdict(**asdict(verdict))
    vars(copy)["gate"] = gate = FailedGate("\n".join(["The gate failed.", *verdict.describe()]))
    watches[-1].append(gate)
    return copy
