"""Finding and starting the machine's own Chromium."""

import os
import shutil

# The headless shell is Chromium without the window around the page, which the full browser draws even when headless.
_NAMES = (
    "chromium-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def find_chromium():
    names = [chosen] if (chosen := os.environ.get("EVALOG_TEST_CHROMIUM")) else _NAMES
    return next(filter(None, map(shutil.which, names)), None)


def launch(playwright):
    path = find_chromium()
    assert path, "Chromium is not on PATH; run tests/install-programs.sh"
    return playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])
