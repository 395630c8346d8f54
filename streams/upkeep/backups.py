"""Backing up an embedded installation while it runs, and restoring one."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from evalog.schemas.errors import AlreadyExistsError, InvalidInputError, NotFoundError
from evalog.streams.logs.disk import sync
from evalog.streams.logs.embedded import LOG_FILE


def require_log(folder: Path) -> Path:
    if not (folder / LOG_FILE).is_file():
        raise NotFoundError(f"there is no log in {folder}")
    return folder / LOG_FILE


def copy_data(source: Path, target: Path, other_files: Iterable[str]) -> None:
    """Makes `target` a data directory with the log as of one moment. It appears whole or not at all."""
    log, target = require_log(source), target.resolve()
    try:
        if target.exists() and any(target.iterdir()):
            raise AlreadyExistsError(f"{target} is not empty; name a new folder")
        target.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="unfinished-", dir=target) as scratch:
            with closing(sqlite3.connect(f"{log.resolve().as_uri()}?mode=ro", uri=True)) as connection:
                connection.execute("SELECT 1 FROM topics")
                connection.execute("VACUUM INTO ?", [str(Path(scratch, LOG_FILE))])
            others = [
                Path(shutil.copy(source / name, scratch)) for name in other_files if (source / name).exists()
            ]
            # The log goes last, since it is what marks a folder as a backup.
            for file in (*others, Path(scratch, LOG_FILE)):
                file.chmod(0o600)
                sync(file)
                file.rename(target / file.name)
        sync(target)
    except (OSError, sqlite3.Error) as error:
        raise InvalidInputError(f"cannot copy the log in {source} to {target}: {error}") from None
