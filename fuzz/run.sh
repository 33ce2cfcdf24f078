#!/bin/sh
# Usage: fuzz/run.sh TARGET [SECONDS]. Needs `cargo install --locked cargo-fuzz`; stable Rust will do.
# The corpus starts from fuzz/seeds/TARGET and, for programs, from the examples and the standard library.
set -eu
cd "$(dirname "$0")/.."
target=$1
case $target in
program | run) seeds="examples stdlib" ;;
state)
    # The first byte of a case says which file it stands for.
    seeds=""
    mkdir -p fuzz/corpus/state
    for file in tests/service/states/1/state/*; do
        kind=${file##*[./]}
        { printf %.1s "$kind"; cat "$file"; } >"fuzz/corpus/state/$kind"
    done
    ;;
*) seeds="fuzz/seeds/$target" ;;
esac
mkdir -p "fuzz/corpus/$target"
# shellcheck disable=SC2086
cargo fuzz run --sanitizer none --codegen-units 16 "$target" "fuzz/corpus/$target" $seeds -- \
    -max_total_time="${2:-600}" -max_len="$([ "$target" = state ] && echo 6000 || echo 1500)" -len_control=0 \
    -timeout=10 -dict=fuzz/words.dict
