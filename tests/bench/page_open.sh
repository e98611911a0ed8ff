#!/usr/bin/env bash
# How long the page takes to open and to respond, in headless Chromium.
set -eu

page=$(cd "$(dirname "$0")/../page" && pwd)
if ! command -v chromium >/dev/null || [[ ! -d $page/node_modules ]]; then
    echo "skipped: needs chromium, and npm ci in tests/page"
    exit
fi
export BUILD=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
node "$page/timing.js"
