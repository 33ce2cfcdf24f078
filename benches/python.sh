#!/bin/sh
# Runs Python with the packages of requirements.txt, which it installs under target/ first. Needs Python 3.11 or later.
set -eu
benches=$(cd "$(dirname "$0")" && pwd)
venv=$(dirname "$benches")/target/benches/venv
if [ ! -x "$venv/bin/python" ] || ! cmp -s "$benches/requirements.txt" "$venv/requirements.txt"; then
    echo "installing the Python packages in $venv" >&2
    python3 -m venv --clear "$venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "$benches/requirements.txt" >&2
    cp "$benches/requirements.txt" "$venv"
fi
PYTHONPATH=$benches exec "$venv/bin/python" -B "$@"
