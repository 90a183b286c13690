"""Prints the figures of docs/speed.md. Each is measured in the same run as its baseline."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

from audit import audit
from clock import clock
from dashboard import dashboard
from growth import growth
from hunt import hunt
from measure import HERE, MQRIG, fastest, memory, once, report
from monitors import monitors
from patient import patient
from peers import FIRST_RELEASE, first_release, peer
from refinement import refinement

ROOMS = HERE / "rooms.yaml"
DIAMH = HERE.parent / "scenarios" / "diamh"
SEEDS = 100


def rooms(count: int, seconds: int) -> list[str | Path]:
    return [MQRIG, "run", ROOMS, "--json", "--jobs", "1", "--set", f"rooms={count}", "--set", f"seconds={seconds}"]


def engine() -> None:
    with tempfile.TemporaryDirectory() as folder:
        heap = Path(folder, "heap")
        subprocess.run(["rustc", "-O", "--edition=2024", HERE / "heap.rs", "-o", heap], check=True)
        size = ["1000", "3000"]
        ours, simpy, nexosim, bare, release = fastest(
            rooms(1000, 3000),
            [sys.executable, HERE / "rooms.py", *size],
            [peer("nexosim"), *size],
            [heap, *size],
            [first_release(), *rooms(1000, 3000)[1:]],
        )
    run = json.loads(ours.output)["runs"][0]
    sent = run["messages"]["sent"]
    counts = [str(sent), str(run["monitors"][0]["checked"]), "0"]
    assert all(other.output.split() == counts for other in (simpy, nexosim, bare)), "the systems differ"
    others = {"SimPy": simpy, "NeXosim": nexosim, "a bare heap loop": bare, f"release {FIRST_RELEASE}": release}
    for name, theirs in others.items():
        rates = [f"{round(sent / measure.seconds, -3):,.0f}" for measure in (ours, theirs)]
        figure = f"{theirs.seconds / ours.seconds:.1f} times: {rates[0]} messages a second against {rates[1]}"
        report(f"1,000 rooms on one core, beside {name}", f"{figure}, in {memory(ours, theirs)}")


def scale() -> None:
    few, many = fastest(rooms(5000, 300), rooms(50_000, 300), rounds=3)
    ratio = many.seconds / few.seconds
    figure = f"{ratio:.1f} times the time, in {many.megabytes:.0f} MB"
    report("100,000 devices against 10,000", figure)
    short, long = fastest(rooms(1000, 3000), rooms(1000, 30_000), rounds=3)
    ratio = long.seconds / short.seconds
    figure = f"{ratio:.1f} times the time, in {long.megabytes:.1f} MB against {short.megabytes:.1f}"
    report("Ten times the duration", figure)
    routed, direct = fastest([*rooms(4000, 10), "--broker", "embedded"], rooms(4000, 10), rounds=3)
    report("4,000 subscribers through rumqttd", f"{routed.megabytes:.0f} MB against {direct.megabytes:.0f} without")


def replay() -> None:
    """Many seeds, so that starting up and reading the log count for little."""
    flags: list[str | Path] = ["run", DIAMH / "replay.yaml", "--jobs", "1", "--seeds"]
    sent = 3 * SEEDS * json.loads(once([MQRIG, *flags, "1", "--json"]).output)["runs"][0]["messages"]["sent"]
    ours, theirs = fastest(*([binary, *flags, str(3 * SEEDS)] for binary in (MQRIG, first_release())))
    rates = f"{round(sent / ours.seconds, -3):,.0f} messages a second against {round(sent / theirs.seconds, -3):,.0f}"
    figure = f"{theirs.seconds / ours.seconds:.1f} times: {rates}, in {memory(ours, theirs)}"
    report(f"The DiaMH replay, beside release {FIRST_RELEASE}", figure)


def mutation() -> None:
    study: list[str | Path] = [MQRIG, "mutate", DIAMH, "--json", "--jobs"]
    plain: list[str | Path] = [MQRIG, "run", DIAMH, "--jobs", "1"]
    one, two, runs = fastest([*study, "1"], [*study, "2"], [*plain, "--seeds", str(SEEDS)])
    assert one.output == two.output, "the studies differ"
    ratio, findings = one.seconds / two.seconds, json.loads(one.output)
    figure = f"{ratio:.2f} times: {findings['executions']:,} executions in {two.seconds:.2f} s"
    report("`mutate` on DiaMH, two jobs against one", figure)
    sent = SEEDS * sum(run["messages"]["sent"] for run in json.loads(once([*plain, "--json"]).output)["runs"])
    ours, theirs = one.seconds / sum(mutant["messages"] for mutant in findings["mutants"]), runs.seconds / sent
    figure = f"{ours / theirs:.2f} times: {ours * 1e6:.1f} µs against {theirs * 1e6:.1f}"
    report("A message in `mutate`, against one in `run --seeds`", figure)


def logs() -> None:
    with tempfile.TemporaryDirectory() as folder:
        commands: list[list[str | Path]] = []
        for rows in (100_000, 1_000_000):
            log = Path(folder, f"{rows}.csv")
            times = (datetime(2000, 1, 1) + timedelta(minutes=5 * row) for row in range(rows))
            log.write_text("time,mgdl\n" + "".join(f"{time},{80 + time.minute * 3}\n" for time in times))
            commands.append([MQRIG, "glucose", log, "--json"])
        short, long = fastest(*commands)
    assert json.loads(long.output)["readings"] == 1_000_000
    ratio = long.seconds / short.seconds
    report("A log ten times longer", f"{ratio:.1f} times: {long.seconds:.2f} s for a million rows")


def check() -> None:
    def capture() -> Iterator[bytes]:
        hot = json.dumps({"celsius": 35}).encode().hex()
        lines = "".join(f"@\t0\t0\troom/{room}/temp\t{hot}\n@\t0\t0\troom/{room}/fan\t31\n" for room in range(1000))
        return (lines.replace("@", f"{1_700_000_000 + second}.0").encode() for second in range(5000))

    measure = once([MQRIG, "check", ROOMS, "-", "--json"], capture())
    assert json.loads(measure.output)["runs"][0]["monitors"][0]["checked"] == 5_000_000
    figure = f"{measure.megabytes:.1f} MB, in {measure.seconds:.1f} s"
    report("`check` on ten million messages", figure)


def broker() -> None:
    others: list[str | Path] = [peer("rmqtt"), first_release()]
    subprocess.run(["cargo", "bench", "--quiet", "--bench", "broker", "--", *others], check=True, cwd=HERE)


ALL: list[Callable[[], None]] = [
    engine,
    scale,
    growth,
    replay,
    monitors,
    dashboard,
    clock,
    patient,
    audit,
    hunt,
    mutation,
    refinement,
    logs,
    check,
    broker,
]
BENCHMARKS = {benchmark.__name__: benchmark for benchmark in ALL}

if __name__ == "__main__":
    print("| Work | Measured |\n|---|---|", flush=True)
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
