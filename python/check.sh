#!/bin/sh
# Builds the wheel, installs it in a fresh environment, and runs the lints, the type checker and the tests.
# The wheel has the debug profile, so that it shares its Rust code with `cargo test`. Needs Python 3.11 or later.
set -eu
cd "$(dirname "$0")"
work=$(dirname "$PWD")/target/python
python=$work/venv/bin/python
rm -rf "$work/wheels"
python3 -m venv --clear "$work/venv"
"$python" -m pip install --quiet --disable-pip-version-check --no-compile -r requirements.txt

cargo clippy --locked -- -D warnings
"$work/venv/bin/maturin" build --quiet --profile dev --interpreter "$python" --out "$work/wheels"
"$python" -m pip install --quiet --disable-pip-version-check --no-index "$work"/wheels/*.whl

"$python" -m ruff format --check .
"$python" -m ruff check .
"$python" -m mypy tidelog benchmark.py
# With -P the installed package is found, and not its source here.
"$python" -B -P -m pytest --quiet tests
