"""Kills, pauses and restarts the members of a cluster under load, then checks the history. `make chaos` runs it."""

import argparse
import os
import random
import shutil
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from tests.faults.checker import violations
from tests.faults.cluster import FAULTS, PATIENCE, running_cluster
from tests.faults.workload import Workload
from tests.support.processes import eventually

FAULTS_PER_BURST = 10
_PACE = 0.5


class Fault(NamedTuple):
    kind: str
    member: str
    after: float
    lasting: float


def _planned_burst(chance, members):
    """Some faults outlast the 3 s that depose a broker and the 6 s that depose a worker."""
    ended = chance.sample(members, 4)
    hit = [("pause", member) for member in chance.choices(members, k=FAULTS_PER_BURST - len(ended))]
    hit += [(chance.choice(["kill", "kill", "kill", "restart"]), member) for member in ended]
    return [Fault(kind, member, chance.uniform(0, 5), chance.uniform(0, 8)) for kind, member in hit]


def plan(seed, members, faults):
    chance = random.Random(seed)
    return [_planned_burst(chance, sorted(members)) for _ in range(0, faults, FAULTS_PER_BURST)]


def _inflict(faults, name, member):
    """One member's faults follow each other, and overlap those of the others."""
    for fault in faults:
        if fault.member == name:
            time.sleep(fault.after)
            with FAULTS[fault.kind](member):
                time.sleep(fault.lasting)


def _burst(faults, cluster, workload):
    """Returns the seconds from the end of the last fault until all members run and clients succeed again."""
    with ThreadPoolExecutor(len(faults)) as pool:
        list(pool.map(lambda named: _inflict(faults, *named), cluster.members().items()))
    healed, before = time.monotonic(), workload.progress()
    eventually(
        lambda: (
            cluster.is_up()
            and all(now > then + 2 for now, then in zip(workload.progress(), before, strict=True))
        ),
        PATIENCE,
    )
    return time.monotonic() - healed


def chaos_round(directory, seed, faults):
    """Prints what happens, and returns the violations."""
    with running_cluster(directory) as cluster:
        sdk = {"EVALOG_URL": cluster.servers[0].url, "EVALOG_RETRY_SECONDS": str(PATIENCE)}
        with patch.dict(os.environ, sdk):
            workload, bursts = Workload(cluster.servers, seed, _PACE), plan(seed, cluster.members(), faults)
            with workload.running():
                eventually(lambda: all(workload.progress()), PATIENCE)
                for burst in bursts:
                    print(
                        ", ".join(f"{each.kind} {each.member} {each.lasting:.0f} s" for each in burst),
                        end=": ",
                    )
                    print(f"working again after {_burst(burst, cluster, workload):.0f} s", flush=True)
            workload.settle(PATIENCE)
            found = violations(workload.history, workload.outcome())
        for member in (*cluster.servers, *cluster.workers):
            # A stopped partition is logged as CRITICAL. Clients might not notice it, since a restart hides it.
            lines = member.output.read_text().splitlines()
            found += [f"critical in {member.output}: {line[:200]}" for line in lines if '"CRITICAL"' in line]
    _summarize(bursts, workload.history)
    return found


def _summarize(bursts, history):
    print(
        "Faults:",
        dict(Counter(f"{each.kind} {each.member.split()[0]}" for burst in bursts for each in burst)),
    )
    print("Commits:", dict(Counter(write.outcome for write in history.writes)))
    print("Traces:", dict(Counter(trace.outcome for trace in history.traces)))
    print(f"Reads: {len(history.reads)}. Runs: {len(history.runs)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 16))
    options = parser.parse_args()
    directory, began = Path(tempfile.mkdtemp(prefix="evalog-chaos-")), time.monotonic()
    print(f"Seed {options.seed}. If anything fails, the logs stay in {directory}", flush=True)
    found = chaos_round(directory, options.seed, options.faults)
    print(*found, f"{len(found)} violations in {time.monotonic() - began:.0f} s", sep="\n")
    if found:
        raise SystemExit(1)
    shutil.rmtree(directory)


if __name__ == "__main__":
    main()
