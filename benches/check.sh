#!/bin/sh
# Lints and type-checks the benchmarks' Python, and checks the layout of the Rust peers.
set -eu
cd "$(dirname "$0")"
./python.sh -m ruff format --check .
./python.sh -m ruff check .
./python.sh -m mypy .
cargo fmt --check --manifest-path compiled/peers/Cargo.toml
