"""Ten times as many of each thing that a scenario can have many of. The devices do not act in step."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measure import MQRIG, fastest, report

Scenario = dict[str, Any]

FEW, MANY = 1000, 10_000
READINGS = 50


def sensors(count: int) -> Scenario:
    """Each sends `READINGS` readings at instants of its own, and a hub hears them all."""
    rule = {
        "every": "10s",
        "first": "${i + 1}us",
        "set": {"level": "${tick}"},
        "send": {"topic": "sensor/${i}/level", "payload": {"level": "${level}"}},
    }
    sensor = {"count": count, "vars": {"level": 0}, "show": ["level"], "rules": [rule]}
    hub = {"vars": {"heard": 0}, "rules": [{"received": "sensor/+/level", "set": {"heard": "${heard + 1}"}}]}
    return {
        "mqrig": 1,
        "duration": f"{10 * READINGS}s",
        "devices": {"sensor": sensor, "hub": {**hub, "show": ["heard"]}},
        "acceptance": {"all are heard": [{"expect": f"hub.heard == {count * READINGS}", "within": "1h"}]},
    }


def a_monitor_each(count: int) -> Scenario:
    topics = (f"sensor/{number}/level" for number in range(count))
    monitors = {topic: {"when": {"sent": topic}, "then": {"received": topic}, "within": "1s"} for topic in topics}
    return {**sensors(count), "monitors": monitors}


def a_fault_each(count: int) -> Scenario:
    return {**sensors(count), "faults": [f"delay 5ms from sensor-{number}" for number in range(count)]}


def an_outage_each(count: int) -> Scenario:
    faults = [f"disconnect sensor-{number} at {2_000_000 + number}us for 1s" for number in range(count)]
    return {**sensors(count), "faults": faults}


def a_rule_each(count: int) -> Scenario:
    scenario = sensors(count)
    hub = scenario["devices"]["hub"]
    hub["rules"] = [{**hub["rules"][0], "received": f"sensor/{number}/level"} for number in range(count)]
    return scenario


def a_forall(count: int) -> Scenario:
    scenario = sensors(count)
    scenario["acceptance"]["in range"] = [{"expect": "forall(s.level < 99 for s in sensor)", "throughout": "run"}]
    return scenario


def a_test_each(count: int) -> Scenario:
    scenario = sensors(count)
    for number in range(count):
        scenario["acceptance"][f"sensor {number}"] = [{"expect": f"sensor[{number}].level < 99", "throughout": "run"}]
    return scenario


def preceded(still_open: int, events: int) -> Scenario:
    """Each answer comes `still_open` requests after its own, all on one topic."""
    request = {"topic": "request", "payload": {"id": "${tick}"}}
    answer = {"topic": "answer", "payload": {"id": f"${{tick - {still_open}}}"}}
    monitor = {
        "when": {"sent": "answer", "if": "msg.id > 0"},
        "preceded_by": {"sent": "request", "if": "msg.id == trigger.id"},
        "one_to_one": True,
    }
    return {
        "mqrig": 1,
        "duration": f"{events // 2}ms",
        "devices": {"peer": {"rules": [{"every": "1ms", "send": [request, answer]}]}},
        "monitors": {"asked for": monitor},
    }


def compare(work: str, few: Scenario, many: Scenario, binary: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        commands: list[list[str | Path]] = []
        for name, scenario in (("few.yaml", few), ("many.yaml", many)):
            Path(folder, name).write_text(json.dumps(scenario, indent=1))
            commands.append([binary, "run", Path(folder, name), "--json", "--jobs", "1"])
        small, large = fastest(*commands)
    assert all(json.loads(measure.output)["verdict"] == "pass" for measure in (small, large))
    ratio = large.seconds / small.seconds
    report(work, f"{ratio:.1f} times the time: {large.seconds:.2f} s, in {large.megabytes:.0f} MB")


KINDS: dict[str, Callable[[int], Scenario]] = {
    "a monitor each": a_monitor_each,
    "a fault each": a_fault_each,
    "an outage each": an_outage_each,
    "a rule each in one device": a_rule_each,
    "one `forall ... throughout`": a_forall,
    "a test each": a_test_each,
}


def growth(binary: Path = MQRIG) -> None:
    for kind, scenario in KINDS.items():
        compare(f"{MANY:,} devices against {FEW:,}, with {kind}", scenario(FEW), scenario(MANY), binary)
    few, many = (preceded(still_open, 1_000_000) for still_open in (100, 1000))
    compare("`preceded_by` with 1,000 events open against 100", few, many, binary)
