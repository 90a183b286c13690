set positional-arguments

# Watch scenarios in the dashboard; with no path, the DiaMH replay
watch *arguments:
    cargo run --release -- watch "$@"

# Replay a glucose log through DiaMH
replay log="glucose-data/adult.csv":
    cargo run --release -- run scenarios/diamh/replay.yaml --set "log=$1"

# Show which judges catch each of the paper's seven network faults
faults:
    #!/usr/bin/env sh
    cargo build --release || exit
    for fault in "delay 2s from sensor" "delay 4s from sensor" "delay 2s to pump" "delay 4s to pump" \
        "drop every 5 from sensor" "drop every 10 from sensor" "drop every 15 from sensor"; do
        printf '\n%s\n' "$fault"
        target/release/mqrig run scenarios/diamh --fault "$fault" | sed -n '/^acceptance  monitors/,$p'
    done

# The tests that need only Rust
test:
    cargo test

# Build a wheel for this system, in dist/
wheel:
    python3 -m pip wheel --no-deps --wheel-dir dist .

# The whole studies, hunts and largest limits, which are too slow for a debug build
exhaustive:
    cargo test --release --tests -- --ignored --test-threads 1 exhaustively_

# Fuzz each reader for so many seconds; name targets to run only those
fuzz seconds="180" *targets:
    tests/fuzz/run.sh "$@"

# Measure speed and memory; name benchmarks to run only those
bench *names:
    cargo build --release
    python3 -m venv .venv
    .venv/bin/pip install --quiet --requirement benches/requirements.txt
    .venv/bin/python benches/run.py "$@"
