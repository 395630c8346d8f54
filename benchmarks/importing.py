"""The time and memory that previews and imports take: python -m benchmarks.importing [ROWS ...]

Each step gets a newly started embedded server, so that the growth of its memory is that step's alone. Linux only.
"""

import json
import os
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import evalog
from tests.support.processes import Server


def write_rows(path, count, answer):
    with path.open("w") as file:
        for n in range(count):
            row = {"inputs": {"question": f"{n:08d} " + "q" * 250}, "expectations": {"answer": answer * 250}}
            file.write(json.dumps(row | {"tags": {"topic": n % 7}}) + "\n")
    return path


def megabytes(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(server, label, step):
    server.start()
    try:
        pid = server.process.pid
        dataset = evalog.get_dataset("measured")
        Path(f"/proc/{pid}/clear_refs").write_text("5")
        memory, cpu, began = megabytes(pid, "VmRSS"), cpu_seconds(pid) + time.process_time(), time.monotonic()
        step(dataset)
        seconds, cpu = time.monotonic() - began, cpu_seconds(pid) + time.process_time() - cpu
        grown = megabytes(pid, "VmHWM") - memory
        print(f"{label}: {seconds:.2f} s, {cpu:.2f} s of CPU, server memory +{grown:.0f} MB", flush=True)
    finally:
        server.stop()


def run(count, folder):
    server = Server(folder)
    os.environ["EVALOG_URL"] = server.url
    server.start()
    evalog.create_dataset("measured")
    server.stop()
    for what, answer in (("new", "a"), ("changed", "b")):
        path = write_rows(folder / "rows.jsonl", count, answer)
        measure(server, f"Preview {count:,} {what} rows", lambda ds, path=path: ds.preview_import(path))
        measure(server, f"Import {count:,} {what} rows", lambda ds, path=path: ds.import_file(path))


if __name__ == "__main__":
    for rows in sys.argv[1:] or ("100", "100000"):
        with TemporaryDirectory() as temporary:
            run(int(rows), Path(temporary))
