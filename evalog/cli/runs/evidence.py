"""`evalog evidence`: one file that proves a run to an auditor."""

from pathlib import Path
from typing import Any

import click

import evalog
from evalog.cli.common.options import as_json, option
from evalog.cli.common.output import print_json, say
from evalog.cli.runs.gating import gate_checks, gate_options
from evalog.formats.evidence.verifying import Evidence


@click.group()
def evidence() -> None:
    """Export a run with all that it rests on, and verify such a file."""


@evidence.command()
@click.argument("run")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@gate_options
@as_json
def export(run: str, file: Path, as_json: bool, **options: Any) -> None:
    """Write a zip file with the run's lines, records, provenance and the gate's verdict, even if that is a failure."""
    found = evalog.get_run(run).export_evidence(file, **gate_checks(**options))
    print_json(found) if as_json else _print(f"Wrote {file}", found)


@evidence.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@option("--expect", metavar="SEAL", help="The run's seal or the file's SHA-256, as it was kept elsewhere.")
@as_json
def verify(file: Path, expect: str | None, as_json: bool) -> None:
    """Check a file, with no server. Exits with 1 if anything was altered."""
    found = evalog.verify_evidence(file, expect)
    if as_json:
        print_json(found)
        return
    _print(f"{file} is consistent" + (", and is what you expected" if expect else ""), found)
    if not expect:
        say("Whoever rewrites the whole file gets another seal. To rule that out, pass --expect.")
    elif expect.strip().lower() != found.sha256:
        say(
            "The seal proves the run and its records. Only the file's SHA-256 proves the verdict and the page too."
        )


def _print(headline: str, found: Evidence) -> None:
    say(headline)
    for run in found.runs:
        records = f", {run.records} records of {run.dataset}" if run.dataset else ""
        say(f"{run.folder}: {run.name} ({run.run_id}), {run.lines} lines{records}")
        say(f"  Seal: {run.seal}" if run.seal else f"  No seal proves this run, since {run.no_seal_because}")
        if run.erased_lines or run.erased_records:
            say(f"  The text of {run.erased_lines} lines and {run.erased_records} records is erased")
    asked = "" if found.gate.request else ", with no baseline and no threshold"
    say(f"The gate {'passed' if found.gate.passed else 'failed'}{asked}")
    for reason in found.gate.reasons:
        say(f"  {reason}")
    say(f"SHA-256 of the file: {found.sha256}")
