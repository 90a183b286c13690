"""Writes every log in this folder from simglucose's virtual patients. See README.md."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from simglucose.actuator.pump import InsulinPump
from simglucose.controller.basal_bolus_ctrller import BBController
from simglucose.patient.t1dpatient import T1DPatient
from simglucose.sensor.cgm import CGMSensor
from simglucose.simulation.env import T1DSimEnv
from simglucose.simulation.scenario_gen import RandomScenario

HERE = Path(__file__).parent
START = datetime(2025, 1, 1)
PERIOD = timedelta(minutes=5)  # that of simglucose's GuardianRT sensor


@dataclass(frozen=True)
class Patient:
    file: str
    model: str
    days: int
    seed: int
    bolus_share: float  # of each meal's carbohydrates, the part that insulin is taken for

    def describe(self) -> str:
        return f"simglucose {self.model}, seed {self.seed}, insulin for {self.bolus_share:.0%} of each meal"


PATIENTS = [
    Patient("adult", "adult#002", 7, 1, 1.0),
    Patient("adolescent", "adolescent#003", 7, 2, 1.0),
    Patient("child", "child#005", 7, 3, 1.0),
    Patient("underdosed", "adult#001", 3, 4, 0.6),
]

# The states that DiaMH decides on after starting in Normal: Normal, More insulin, Problematic.
PATHS = {
    "01-normal": "",
    "02-more-insulin": "M",
    "03-problematic": "MP",
    "04-more-insulin-normal": "MN",
    "05-problematic-normal": "MPN",
    "06-problematic-more-insulin": "MPM",
    "07-problematic-more-insulin-normal": "MPMN",
    "08-normal-again": "N",
    "09-more-insulin-again": "MM",
    "10-problematic-again": "MPP",
}
LEAD_IN = 12  # readings before the first decision, at least
RUN_OUT = 3  # readings kept after the last decision


def simulate(patient: Patient) -> list[int]:
    body = T1DSimEnv(
        T1DPatient.withName(patient.model),
        CGMSensor.withName("GuardianRT", seed=patient.seed),
        InsulinPump.withName("Insulet"),
        RandomScenario(start_time=START, seed=patient.seed),
    )
    controller = BBController()
    step = body.reset()
    readings = []
    for _ in range(timedelta(days=patient.days) // PERIOD):
        readings.append(round(step.observation.CGM))
        told = step.info | {"meal": step.info["meal"] * patient.bolus_share}
        step = body.step(controller.policy(step.observation, step.reward, step.done, **told))
    return readings


def decisions(readings: Sequence[int]) -> Iterator[tuple[int, str]]:
    """Each of DiaMH's decisions, with the number of readings taken by then."""
    state, seen, critical, discard = "N", 0, 0, 0
    for taken, mgdl in enumerate(readings, start=1):
        if discard:
            discard -= 1
            continue
        seen += 1
        critical += mgdl > 160
        if seen == 20 or (state == "N" and critical == 4):
            state = "N" if critical < 4 else "P" if critical > 15 else "M"
            seen, critical, discard = 0, 0, 0 if state == "N" else 5
            yield taken, state


def stretch_for(path: str, readings: list[int]) -> list[int] | None:
    """The first stretch of `readings` that starts below the threshold and takes exactly `path`."""
    for start, first in enumerate(readings):
        made = list(decisions(readings[start : start + 25 * (len(path) + 1)]))
        if first > 160 or not made or made[0][0] <= LEAD_IN:
            continue
        if "".join(state for _, state in made[: len(path)]) == path:
            return readings[start : start + (made[len(path) - 1][0] + RUN_OUT if path else LEAD_IN)]
    return None


def write(file: Path, origin: str, readings: list[int]) -> None:
    rows = [f"{(START + index * PERIOD).isoformat()},{mgdl}" for index, mgdl in enumerate(readings)]
    file.write_text("\n".join([f"# Simulated data: {origin}", "time,mgdl", *rows, ""]))


def main() -> None:
    logs = {patient: simulate(patient) for patient in PATIENTS}
    for patient, readings in logs.items():
        write(HERE / f"{patient.file}.csv", patient.describe(), readings)
    for name, path in PATHS.items():
        for patient, readings in logs.items():
            if stretch := stretch_for(path, readings):
                write(HERE / "paths" / f"{name}.csv", f"a stretch of {patient.describe()}", stretch)
                break
        else:
            raise SystemExit(f"no simulated patient takes the path {name}")


if __name__ == "__main__":
    main()
