"""LibreOffice Calc, run without a window."""

import os
import shutil
import subprocess

_NAMES = ("soffice", "libreoffice", "/Applications/LibreOffice.app/Contents/MacOS/soffice")


def find_libreoffice():
    names = filter(None, (os.environ.get("EVALOG_TEST_LIBREOFFICE"), *_NAMES))
    return next(filter(None, map(shutil.which, names)), None)


def open_and_save(path, extension):
    """Has LibreOffice open a file and save it beside itself in another format. Returns the new path."""
    program = find_libreoffice()
    assert program, "LibreOffice Calc is not installed; tests/install-programs.sh installs it"
    # With a profile of its own, it does not hand the file to a LibreOffice that the developer has open.
    profile = f"-env:UserInstallation={(path.parent / 'libreoffice-profile').as_uri()}"
    saved = path.with_suffix(f".{extension}")
    saved.unlink(missing_ok=True)
    command = [program, profile, "--headless", "--convert-to", extension, "--outdir", path.parent, path]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert saved.exists(), ran.stdout + ran.stderr
    return saved
