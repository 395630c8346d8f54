#!/usr/bin/env bash
# Fetches Kafka's jars into libs/. Installs Java and Maven first where it may, and otherwise says how.
set -euo pipefail
cd "$(dirname "$0")"

has_tools() {
  local major
  major=$(java -version 2>&1 | sed -n 's/.*version "\([0-9]*\).*/\1/p') || return 1
  [ "${major:-0}" -ge 17 ] && command -v mvn >/dev/null
}

if ! has_tools && [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
  apt-get update -qq
  apt-get install -y -qq default-jre-headless maven
fi
if ! has_tools; then
  cat >&2 <<'TEXT'
Apache Kafka needs Java 17 or newer, and Maven to fetch it. Install them and run this again:
  Debian, Ubuntu:  sudo apt-get install openjdk-17-jre-headless maven
  Fedora:          sudo dnf install java-21-openjdk-headless maven
  macOS:           brew install openjdk maven
TEXT
  exit 1
fi

rm -rf libs
mvn --batch-mode --quiet dependency:copy-dependencies -DoutputDirectory=libs
