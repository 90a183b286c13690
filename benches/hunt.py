"""Compares a hunt on two jobs with the same hunt on one, a hunt with the first release's, and the two clocks.

Usage: python benches/hunt.py [--mqrig target/release/mqrig]
"""

import argparse
import json
from pathlib import Path

from measure import HERE, MQRIG, fastest, memory, once, report
from peers import FIRST_RELEASE, first_release

SCENARIO = HERE.parent / "scenarios" / "bugs" / "swapped-alarm.yaml"
REPLAY = HERE.parent / "scenarios" / "diamh" / "replay.yaml"
STARTER = HERE.parent / "scenarios" / "starters" / "python"


def hunt(binary: Path = MQRIG, runs: int = 200_000) -> None:
    """The bug is fixed, so that the whole budget goes to the search."""
    command: list[str | Path] = [binary, "hunt", SCENARIO, "--set", "fixed=true", "--runs", str(runs), "--json"]
    one, two = fastest([*command, "--jobs", "1"], [*command, "--jobs", "2"])
    assert one.output == two.output and json.loads(one.output)["executions"] == runs + 1, "the hunts differ"
    ratio = one.seconds / two.seconds
    figure = f"{ratio:.2f} times: {runs / two.seconds:,.0f} runs a second against {runs / one.seconds:,.0f}"
    report("`hunt`, two jobs against one", figure)
    replay(binary)
    service(binary)


def replay(binary: Path) -> None:
    """That release does not tell the kinds of failure, so it makes no runs to diagnose them."""
    flags: list[str | Path] = ["hunt", REPLAY, "--runs", "500", "--json"]
    ours, theirs = fastest([binary, *flags], [first_release(), *flags], rounds=3, exit_code=1)
    assert all(json.loads(measure.output)["found"] for measure in (ours, theirs))
    wall = f"{theirs.seconds / ours.seconds:.1f} times: {ours.seconds:.1f} s against {theirs.seconds:.1f}"
    cpu = f"{theirs.cpu_seconds / ours.cpu_seconds:.1f} times in CPU, {ours.cpu_seconds:.1f} s"
    report(f"`hunt` on the DiaMH replay, beside release {FIRST_RELEASE}", f"{wall}; {cpu}; {memory(ours, theirs)}")


def service(binary: Path) -> None:
    """A schedule counts as one run, however many more it takes to tell the kind of its failure."""
    command: list[str | Path] = [binary, "hunt", STARTER, "--lasting", "--time", "60s", "--json", "--clock"]
    rates = []
    for clock in ("rig", "wall"):
        measure = once([*command, clock])
        found = json.loads(measure.output)
        assert not found["found"], "the starter has no lasting failure"
        further = found["scenarios"][0]["tried"]["diagnosing"]
        rates.append([60 * runs / measure.seconds for runs in (found["executions"], further)])
    (rig, diagnosing), (wall, _) = rates
    figure = f"{rig / wall:.1f} times: {rig:,.0f} runs a minute against {wall:,.0f}, and {diagnosing:,.0f} to diagnose"
    report("`hunt --lasting` on a paho service, on the rig's clock against the wall's", figure)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mqrig", type=Path, default=MQRIG)
    parser.add_argument("--runs", type=int, default=200_000)
    arguments = parser.parse_args()
    hunt(arguments.mqrig, arguments.runs)


if __name__ == "__main__":
    main()
