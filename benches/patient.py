"""A simulated patient's day in mqrig, beside one in simglucose. Their models differ."""

import json
import time
from datetime import datetime
from types import SimpleNamespace

from measure import HERE, MQRIG, once, report

DAYS = 365


def simglucose_day() -> float:
    """Without its imports. Its parameters are plain attributes, since pandas is slow to look them up."""
    from simglucose.actuator.pump import InsulinPump
    from simglucose.controller.base import Action
    from simglucose.patient.t1dpatient import T1DPatient
    from simglucose.sensor.cgm import CGMSensor
    from simglucose.simulation.env import T1DSimEnv
    from simglucose.simulation.scenario_gen import RandomScenario

    body, sensor = T1DPatient.withName("adult#001"), CGMSensor.withName("GuardianRT", seed=1)
    meals = RandomScenario(start_time=datetime(2025, 1, 1), seed=1)
    world = T1DSimEnv(body, sensor, InsulinPump.withName("Insulet"), meals)
    world.reset()
    body._params = SimpleNamespace(**body._params.to_dict())
    basal = body._params.u2ss * body._params.BW / 6000
    start = time.perf_counter()
    for _ in range(288):
        world.step(Action(basal=basal, bolus=0))
    assert body.t == 1440
    return time.perf_counter() - start


def mqrig_day(file: str) -> float:
    measure = once([MQRIG, "run", HERE.parent / "scenarios" / "patient" / file, "--json", "--set", f"length={DAYS}d"])
    assert json.loads(measure.output)["runs"][0]["simulated_seconds"] == DAYS * 86400
    return measure.seconds / DAYS


def patient() -> None:
    rounds = [(simglucose_day(), mqrig_day("parts/life.yaml"), mqrig_day("diamh.yaml")) for _ in range(5)]
    theirs, alone, in_loop = (min(column) for column in zip(*rounds, strict=True))
    for work, ours in [("A patient's day", alone), ("The same with DiaMH's cloud and judges", in_loop)]:
        report(f"{work}, beside simglucose", f"{theirs / ours:.0f} times: {ours * 1000:.2f} ms against {theirs:.2f} s")
