#!/bin/sh
# Makes sure that the browser tests have a Chromium: installs Debian's where it can, or says what to install.
set -eu
found() { "${1:-python3}" -c 'from tests.web.browser import find_chromium; raise SystemExit(not find_chromium())'; }
cd "$(dirname "$0")/../.."
found "$@" && exit 0

if [ "$(id -u)" = 0 ]; then as_root=env; else as_root="sudo -n"; fi
if command -v apt-get >/dev/null && $as_root true 2>/dev/null; then
    echo "Installing Chromium for the browser tests"
    $as_root apt-get update -qq || true
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium fonts-liberation || true
    found "$@" && exit 0
fi

cat >&2 <<'TEXT'
The browser tests need Chromium or Chrome. Install one, then run this again:
  Debian:  sudo apt-get install chromium
  Ubuntu:  sudo snap install chromium
  Fedora:  sudo dnf install chromium
  macOS:   brew install --cask google-chrome
If yours is not on PATH, set EVALOG_TEST_CHROMIUM to its full path.
TEXT
exit 1
