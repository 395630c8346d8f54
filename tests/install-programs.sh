#!/bin/sh
# Makes sure that the tests have Chromium and LibreOffice Calc: installs Debian's where it can, or says what to install.
set -eu
python=${1:-python3}
cd "$(dirname "$0")/.."

missing() {
    "$python" -c 'from tests.web.browser import find_chromium; raise SystemExit(not find_chromium())' ||
        printf 'chromium-headless-shell fonts-liberation '
    "$python" -c 'from tests.support.libreoffice import find_libreoffice; raise SystemExit(not find_libreoffice())' ||
        printf 'libreoffice-calc '
}
packages=$(missing)
[ -z "$packages" ] && exit 0

if [ "$(id -u)" = 0 ]; then as_root=env; else as_root="sudo -n"; fi
if command -v apt-get >/dev/null && $as_root true 2>/dev/null; then
    echo "Installing for the tests: $packages"
    $as_root apt-get update -qq || true
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages || true
    packages=$(missing)
    [ -z "$packages" ] && exit 0
fi

cat >&2 <<TEXT
The tests need Chromium or Chrome, and LibreOffice Calc. Missing: $packages
Install them, then run this again:
  Debian:  sudo apt-get install chromium-headless-shell libreoffice-calc
  Ubuntu:  sudo snap install chromium; sudo apt-get install libreoffice-calc
  Fedora:  sudo dnf install chromium libreoffice-calc
  macOS:   brew install --cask google-chrome libreoffice
If yours is not on PATH, set EVALOG_TEST_CHROMIUM or EVALOG_TEST_LIBREOFFICE to its full path.
TEXT
exit 1
