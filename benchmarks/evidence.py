"""What sealing adds to a run, and what evidence costs: `python -m benchmarks.evidence [LINES ...]`.

The run scores stored outputs with one comparison. No run is faster, so the seal's share is at its largest.
"""

import subprocess
import sys
import time

import evalog
from benchmarks.harness import evalog_server, memory_mb, print_table, scratch_directory
from evalog.schemas.lines import LineResult
from evalog.schemas.seals import line_content_hash, line_hash, seal_of
from evalog.server.runs.content import line_batches

# Verifying runs in a process of its own, so that its peak memory is its own.
VERIFY = """
import pathlib, sys, time, evalog
started = time.perf_counter()
evalog.verify_evidence(sys.argv[1], sys.argv[2])
seconds = time.perf_counter() - started
print(seconds, int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024)
"""


def exact(outputs, expectations):
    return outputs == expectations["expected_response"]


def timed(step, *arguments):
    started = time.perf_counter()
    return step(*arguments), time.perf_counter() - started


def hashing_seconds(run):
    """Repeats all the hashing that the server did for the run's seal."""
    fields = LineResult.__struct_fields__
    lines = [LineResult(**{name: getattr(line, name) for name in fields}) for line in run.iter_lines()]
    encoded = [line for some in line_batches(lines) for line in some]
    started = time.perf_counter()
    for line in encoded:
        line_content_hash(line.content)
    assert seal_of(run.info.to_sealed(), map(line_hash, encoded)) == run.seal
    return time.perf_counter() - started


def measure(size):
    with evalog_server() as server, scratch_directory() as scratch:
        ds = evalog.create_dataset("evidence")
        ds.merge_records(
            {
                "inputs": {"question": f"How do I return the order {at}, which came a week late?"},
                "outputs": f"Send the order {at} back within 30 days.",
                "expectations": {"expected_response": f"Send the order {at} back within {30 + at % 2} days."},
            }
            for at in range(size)
        )
        run, running = timed(evalog.evaluate, ds, [exact])
        hashing, (_, replaying) = hashing_seconds(run), timed(run.verify)
        # A new process has no peak from the run.
        server.stop()
        server.start()
        before, file = memory_mb(server.process.pid), scratch / "evidence.zip"
        _, exporting = timed(run.export_evidence, file)
        growth = memory_mb(server.process.pid) - before
        printed = subprocess.check_output([sys.executable, "-c", VERIFY, file, run.seal], text=True)
        verifying, peak = map(float, printed.split())
        return [
            f"{size:,}",
            f"{running:.2f} s",
            f"{hashing / running:.1%}",
            f"{replaying:.2f} s",
            f"{exporting:.2f} s, +{growth:.0f} MB",
            f"{file.stat().st_size / 1e6:.1f} MB",
            f"{verifying:.2f} s, {peak:.0f} MB",
        ]


if __name__ == "__main__":
    titles = [
        "Lines",
        "The run",
        "Of which hashing",
        "run.verify",
        "Export and its check",
        "File",
        "Verifying it",
    ]
    print_table(titles, [measure(int(size)) for size in sys.argv[1:] or (1000, 100_000)])
