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
    cpu_seconds: float


def once(command: Sequence[str | Path], feed: Iterable[bytes] = (), exit_code: int = 0) -> Measure:
    """Peak memory comes from GNU time, since a child of Python would report at least Python's own."""
    start = time.perf_counter()
    pipe = subprocess.PIPE
    with subprocess.Popen(["time", "--format=%U %S %M", *command], stdin=pipe, stdout=pipe, stderr=pipe) as process:
        assert process.stdin
        process.stdin.writelines(feed)
        output, errors = process.communicate()
    if process.returncode != exit_code:
        raise SystemExit(f"{command} failed:\n{errors.decode()}{output.decode()}")
    seconds = time.perf_counter() - start
    user, system, kilobytes = map(float, errors.split()[-3:])
    return Measure(seconds, kilobytes / 1024, output.decode(), user + system)


def fastest(*commands: Sequence[str | Path], rounds: int = 5, exit_code: int = 0) -> list[Measure]:
    """Takes the commands in turn, so that a busy moment does not fall on one of them alone."""
    measures = [[once(command, exit_code=exit_code) for command in commands] for _ in range(rounds)]
    return [min(column, key=lambda measure: measure.seconds) for column in zip(*measures, strict=True)]


def memory(ours: Measure, theirs: Measure) -> str:
    return f"{ours.megabytes:.0f} MB against {theirs.megabytes:.0f}"


def report(work: str, figure: str) -> None:
    print(f"| {work} | {figure} |", flush=True)
