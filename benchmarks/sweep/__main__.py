"""Every feature through every interface, at a size and a tenth of it. It prints a table for each section.

Usage: python -m benchmarks.sweep [SECTION[=SIZE,SIZE...]]...
"""

import subprocess
import sys
from contextlib import closing, contextmanager

from playwright.sync_api import sync_playwright

from benchmarks import peers
from benchmarks.harness import evalog_server, print_table, scratch_directory
from benchmarks.sweep import datasets, runs, traces
from benchmarks.sweep.bench import Bench
from tests.web.browser import launch

# Each section: its function, what its size counts, and the sizes.
SECTIONS = {
    "records": (datasets.many_records, "Records, with a version for each 100", (10, 100_000, 1_000_000)),
    "large_records": (datasets.large_records, "Bytes in each of 1,000 records", (10_000, 100_000)),
    "datasets": (datasets.many_datasets, "Datasets", (100, 1000)),
    "writers": (datasets.many_writers, f"Writers, with {datasets.WRITES} writes each", (3, 32)),
    "spans": (traces.many_spans, "Spans", (100_000, 1_000_000)),
    "single_spans": (traces.single_spans, "Requests of one span", (400, 4000)),
    "large_trace": (traces.large_trace, "Spans in one trace", (500, 5000)),
    "rules": (traces.many_rules, "Rules", (10, 100)),
    "runs": (runs.large_runs, "Lines in a run", (10_000, 100_000)),
}
_MLFLOW_LOOP = """
import sys, mlflow, pandas
from mlflow.genai import datasets
for statement in sys.stdin:
    exec(statement)
    print("done", flush=True)
"""


@contextmanager
def mlflow_process():
    command, pipes = [peers.program("mlflow", "python"), "-c", _MLFLOW_LOOP], subprocess.PIPE
    with (
        scratch_directory() as home,
        subprocess.Popen(
            command, env=peers.environment(home), cwd=home, stdin=pipes, stdout=pipes, text=True
        ) as process,
    ):
        yield process


def measure(section, size, browser, mlflow):
    # Playwright waits by evaluating script, which the app's security policy forbids.
    page = browser.new_page(viewport={"width": 1440, "height": 900}, bypass_csp=True)
    page.set_default_timeout(120_000)
    with evalog_server() as server, scratch_directory() as scratch, closing(page):
        section(bench := Bench(server, scratch, page, mlflow), size)
        return bench.costs


def print_section(title, sizes, results):
    rows = []
    for label in results[-1]:
        costs = [each[label] for each in results]
        growth = f"{costs[-1].seconds / costs[-2].seconds:.1f}×"
        memory = [" + ".join(f"{peak:,.0f}" for peak in each.megabytes) for each in costs[-2:]]
        rows.append([label, *(1000 * each.seconds for each in costs), growth, *memory])
    columns = [*(f"{size:,} (ms)" for size in sizes), "Growth", *(f"{size:,} (MB)" for size in sizes[-2:])]
    print_table([title, *columns], rows)


def chosen_section(argument):
    name, _, given = argument.partition("=")
    if name not in SECTIONS:
        sys.exit(f"There is no section {name!r}. Choose from: {', '.join(SECTIONS)}")
    section, title, sizes = SECTIONS[name]
    sizes = [int(size) for size in given.split(",")] if given else sizes
    return section, title, sizes if len(sizes) > 1 else [sizes[0] // 10, *sizes]


def main(arguments):
    chosen = list(map(chosen_section, arguments or SECTIONS))
    with sync_playwright() as playwright, closing(launch(playwright)) as browser, mlflow_process() as mlflow:
        for section, title, sizes in chosen:
            print_section(title, sizes, [measure(section, size, browser, mlflow) for size in sizes])


if __name__ == "__main__":
    main(sys.argv[1:])
