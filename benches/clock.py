"""Measures real programs on the rig's clock. It needs paho-mqtt, and `node-red` on the PATH."""

import json
import os
import sys
from pathlib import Path

from measure import HERE, MQRIG, fastest, once, report

SCENARIOS = HERE.parent / "scenarios"
WEEK = ["--json", "--set", f"log={HERE.parent / 'glucose-data' / 'adolescent.csv'}"]
SEEDS = 32


def replay(cloud: str, name: str) -> None:
    simulated = json.loads(once([MQRIG, "run", SCENARIOS / "diamh" / "replay.yaml", *WEEK]).output)["runs"][0]
    measure = once([MQRIG, "run", SCENARIOS / "diamh" / cloud / "replay.yaml", *WEEK, "--clock", "rig"])
    run = json.loads(measure.output)["runs"][0]
    assert run["shown"]["pump"] == simulated["shown"]["pump"], "the doses differ"
    ratio, doses = run["simulated_seconds"] / measure.seconds, run["shown"]["pump"]["units"]
    report(
        f"A week on the {name} cloud, against real time", f"{ratio:,.0f} times: {measure.seconds:.1f} s, {doses} doses"
    )


def starter() -> None:
    seeds: list[str | Path] = [MQRIG, "run", SCENARIOS / "starters" / "python", "--strict", "--seeds"]
    alone, rig, wall = fastest(
        [*seeds, "1", "--clock", "wall"],
        [*seeds, str(SEEDS), "--clock", "rig"],
        [*seeds, str(SEEDS), "--clock", "wall"],
        rounds=3,
    )
    for clock, measure in [("rig", rig), ("wall", wall)]:
        figure = (
            f"{SEEDS * alone.seconds / measure.seconds:.1f} times: {60 * SEEDS / measure.seconds:,.0f} runs a minute"
        )
        report(f"The Python starter on the {clock}'s clock, against one run at a time in real time", figure)


def clock() -> None:
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    replay("python", "Python")
    replay("node-red", "Node-RED")
    starter()
