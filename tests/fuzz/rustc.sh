#!/bin/sh
# Adds libFuzzer's counters to this crate alone, which steers it towards our own code and needs no nightly compiler.
exec "$@" -C opt-level=1 -C debug-assertions=on -C debuginfo=0 -C passes=sancov-module -C llvm-args=-sanitizer-coverage-level=3 \
    -C llvm-args=-sanitizer-coverage-inline-8bit-counters -C llvm-args=-sanitizer-coverage-pc-table \
    -C llvm-args=-sanitizer-coverage-trace-compares
