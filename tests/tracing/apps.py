"""Runs a small traced app in a process of its own, since a process can set up tracing only once."""

import os
import subprocess
import sys
import textwrap

import evalog

PREAMBLE = """
import os, sys, time
import evalog
experiment = sys.argv[1]

@evalog.trace
def answer(question):
    return evalog.current_trace_id()
"""


def start_app(folder, experiment, code, **variables):
    (script := folder / "app.py").write_text(PREAMBLE + textwrap.dedent(code))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(
        [sys.executable, script, experiment], env=os.environ | variables, text=True, **pipes
    )


def run_app(folder, experiment, code, **variables):
    """Returns what the app printed and what it logged."""
    with start_app(folder, experiment, code, **variables) as app:
        printed, logged = app.communicate()
    assert app.returncode == 0, logged
    return printed.strip(), logged


def stored(server, experiment, filter=None):
    server.wait_for_processors(120)
    return evalog.count_traces(filter, experiment)


def dropped(server, experiment):
    found = server.request("GET", f"/api/v1/dropped-spans?experiment={experiment}").json()
    return sum(each["count"] for each in found)
