"""Prints the table of docs/speed.md. Each figure is measured beside its yardstick, in one run."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

from measure import HERE, MQRIG, fastest, once, report

ROOMS = HERE / "rooms.yaml"


def engine() -> None:
    def rig(seconds: int) -> list[str | Path]:
        return [MQRIG, "run", ROOMS, "--json", "--jobs", "1", "--set", f"seconds={seconds}"]

    ours, simpy = fastest(rig(3000), [sys.executable, HERE / "rooms.py", "1000", "3000"])
    run = json.loads(ours.output)["runs"][0]
    sent = run["messages"]["sent"]
    assert simpy.output.split() == [str(sent), str(run["monitors"][0]["checked"]), "0"], "the systems differ"
    ratio = simpy.seconds / ours.seconds
    rates = f"{sent / ours.seconds:,.0f} messages a second against {sent / simpy.seconds:,.0f}"
    report("1,000 rooms beside SimPy", f"{ratio:.1f} times: {rates}", "10 times", ratio >= 10)
    longer = once(rig(30_000))
    sizes = f"{longer.megabytes:.1f} MB against {ours.megabytes:.1f}"
    report("Ten times the duration", sizes, "no more memory", longer.megabytes <= ours.megabytes * 1.05)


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
    report("A log ten times longer", f"{ratio:.1f} times: {long.seconds:.2f} s for a million rows", "12", ratio <= 12)


def check() -> None:
    def capture() -> Iterator[bytes]:
        hot = json.dumps({"celsius": 35}).encode().hex()
        lines = "".join(f"@\t0\t0\troom/{room}/temp\t{hot}\n@\t0\t0\troom/{room}/fan\t31\n" for room in range(1000))
        return (lines.replace("@", f"{1_700_000_000 + second}.0").encode() for second in range(5000))

    measure = once([MQRIG, "check", ROOMS, "-", "--json"], capture())
    assert json.loads(measure.output)["runs"][0]["monitors"][0]["checked"] == 5_000_000
    figure = f"{measure.megabytes:.1f} MB, in {measure.seconds:.1f} s"
    report("`check` on ten million messages", figure, "100 MB", measure.megabytes < 100)


def broker() -> None:
    subprocess.run(["cargo", "bench", "--quiet", "--bench", "broker"], check=True, cwd=HERE)


BENCHMARKS: dict[str, Callable[[], None]] = {"engine": engine, "logs": logs, "check": check, "broker": broker}

if __name__ == "__main__":
    print("| Work | Measured | Goal |\n|---|---|---|", flush=True)
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
