"""Measures an audit on each clock. It needs paho-mqtt."""

import json
import sys

from measure import HERE, MQRIG, fastest, once, report

PROGRAM = ["--", sys.executable, str(HERE.parent / "scenarios" / "audit" / "sound.py")]


def audit() -> None:
    (rig,) = fastest([MQRIG, "audit", "--json", "--clock", "rig", *PROGRAM], rounds=3)
    wall = once([MQRIG, "audit", "--json", "--clock", "wall", *PROGRAM])
    for measure in (rig, wall):
        assert {check["verdict"] for check in json.loads(measure.output)["checks"]} == {"pass"}, measure.output
    figure = f"{wall.seconds / rig.seconds:.0f} times: {rig.seconds:.1f} s against {wall.seconds:.0f}"
    report("An audit of a paho program on the rig's clock, against the wall's", figure)
