#!/usr/bin/env bash
# Usage: run.sh SECONDS [TARGET...]
set -euo pipefail
cd "$(dirname "$0")/../.."
seconds=$1
shift
[ $# -gt 0 ] || set -- $(cd tests/fuzz && ls -d -- */ | tr -d /)

RUSTC_WORKSPACE_WRAPPER="$PWD/tests/fuzz/rustc.sh" cargo build --features fuzz --example fuzz
build=${CARGO_TARGET_DIR:-target}
mkdir -p "$build/fuzz"
# The keywords that the manual quotes make the fuzzer's dictionary.
grep -ohE '`[^`"\\]{1,24}`' docs/*/*.md | LC_ALL=C grep -v '[^ -~]' | tr '`' '"' | sort -u >"$build/fuzz/words"
printf '"%s"\n' 9223372036854775807 18446744073709551615 4294967295 65536 1e308 1e-308 -1 0s 1us 36500d 9999-12-31 \
    '\xc3\xa9' '\xf0\x9f\x92\xa1' >>"$build/fuzz/words"

status=0
for target in "$@"; do
    [ -d "tests/fuzz/$target" ] || { echo "there is no target \`$target\`" >&2 && exit 2; }
    corpus=$build/fuzz/$target
    mkdir -p "$corpus"
    case $target in
    scenario)
        awk -v to="$corpus/manual-" '/^```yaml/ {file = to (++n); next} /^```/ {file = ""} file {print >file}' docs/*/*.md
        samples=(scenarios tests/frozen)
        ;;
    model) samples=(tests/frozen/models scenarios/car-alarm/parts) ;;
    *) samples=() ;;
    esac
    MQRIG_FUZZ=$target "$build/debug/examples/fuzz" -max_total_time="$seconds" -max_len=4096 -len_control=20 -timeout=25 \
        -dict="$build/fuzz/words" -artifact_prefix="tests/fuzz/$target/" \
        "$corpus" "tests/fuzz/$target" ${samples[@]+"${samples[@]}"} >"$corpus.log" 2>&1 || status=1
    echo "$target: $(grep -E -A1 '^Done|panicked at|^SUMMARY|^artifact_prefix' "$corpus.log" || tail -n 5 "$corpus.log")"
done
exit $status
