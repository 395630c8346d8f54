"""Verifying a whole evidence file."""

from hashlib import file_digest
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import msgspec

from evalog.formats.evidence.archive import Archive, UnreadableFile
from evalog.formats.evidence.run_folder import CheckedRun, RunFolder
from evalog.schemas import evidence
from evalog.schemas.errors import IntegrityError, InvalidInputError


class Evidence(msgspec.Struct, kw_only=True):
    """What a verified evidence file holds. The first of `runs` is the one that it is about."""

    seal: str | None
    # Of the whole file. Unlike the seal, it also covers the verdict, the baseline and the page.
    sha256: str
    runs: list[CheckedRun]
    gate: evidence.GateFile


def verify_evidence(file: str | Path, expect: str | None = None) -> Evidence:
    """Checks an evidence file, with no server. It raises IntegrityError, naming whatever was altered.

    `expect` is a value that was kept elsewhere: the run's seal, or the file's SHA-256.
    """
    try:
        with Path(file).expanduser().open("rb") as stream:
            sha256 = file_digest(stream, "sha256").hexdigest()
            with ZipFile(stream) as files:
                archive = Archive(files)
                found = _checked(archive, sha256)
    except BadZipFile as error:
        raise IntegrityError(f"{file} is damaged, or is not an evidence file: {error}") from None
    except OSError as error:
        raise InvalidInputError(f"cannot read {file}: {error.strerror}") from None
    if found and expect is not None and expect.strip().lower() not in (found.seal, sha256):
        archive.fault(
            f"the run's seal is {found.seal or 'absent'} and the file's SHA-256 is {sha256}, not {expect}"
        )
    if archive.faults or not found:
        more = archive.fault_count - len(archive.faults)
        listed = "".join(f"\n- {fault}" for fault in archive.faults) + (
            f"\n- and {more} more" if more else ""
        )
        raise IntegrityError(f"the evidence does not verify:{listed}", faults=archive.faults)
    return found


def _checked(archive: Archive, sha256: str) -> Evidence | None:
    try:
        archive.check_manifest()
        gate, runs = archive.one(evidence.GATE, evidence.GateFile), _runs_in(archive, evidence.RUN_FOLDER)
        baselines = _runs_in(archive, evidence.BASELINE_FOLDER) if gate.request.get("baseline") else []
    except UnreadableFile as error:
        archive.fault(str(error))
        return None
    if (gate.run_seal, gate.baseline_seal) != (runs[0].seal, baselines[0].seal if baselines else None):
        archive.fault(f"{evidence.GATE}: the verdict is about other runs")
    return Evidence(seal=runs[0].seal, sha256=sha256, runs=runs + baselines, gate=gate)


def _runs_in(archive: Archive, folder: str) -> list[CheckedRun]:
    """Checks the folder's run, and those that it evaluated."""
    run = RunFolder(archive, folder)
    run.check()
    setup = run.facts.setup
    if not setup.base_run_id:
        return [run.result]
    bases = _runs_in(archive, f"{folder}/{evidence.BASE}")
    if bases[0].run_id != setup.base_run_id or setup.base_run_seal not in (None, bases[0].seal):
        archive.fault(f"{bases[0].folder} is not the run that {folder} evaluated")
    return [run.result, *bases]
