"""Runs a command and measures it."""

import subprocess
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
MQRIG = HERE.parent / "target" / "release" / "mqrig"


@dataclass(frozen=True)
class Measure:
    seconds: float
    megabytes: float
    output: str


def once(command: Sequence[str | Path], feed: Iterable[bytes] = ()) -> Measure:
    """Peak memory comes from GNU time, since a child of Python would report at least Python's own."""
    start = time.perf_counter()
    pipe = subprocess.PIPE
    with subprocess.Popen(["time", "--format=%M", *command], stdin=pipe, stdout=pipe, stderr=pipe) as process:
        assert process.stdin
        process.stdin.writelines(feed)
        output, errors = process.communicate()
    if process.returncode != 0:
        raise SystemExit(f"{command} failed:\n{errors.decode()}{output.decode()}")
    return Measure(time.perf_counter() - start, int(errors.split()[-1]) / 1024, output.decode())


def fastest(*commands: Sequence[str | Path], rounds: int = 5) -> list[Measure]:
    """Takes the commands in turn, so that a busy moment does not fall on one of them alone."""
    measures = [[once(command) for command in commands] for _ in range(rounds)]
    return [min(column, key=lambda measure: measure.seconds) for column in zip(*measures, strict=True)]


def report(work: str, figure: str) -> None:
    print(f"| {work} | {figure} |", flush=True)
