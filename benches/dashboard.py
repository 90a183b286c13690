"""Compares a run in the dashboard, on a pseudo-terminal, with the same run without it."""

import os
import pty
import select
import subprocess
import termios
import time

import pyte

from measure import HERE, MQRIG, fastest, report

COLUMNS, ROWS = 120, 40
FLAGS = [str(HERE / "rooms.yaml"), "--speed", "max", "--set", "rooms=5000"]


def watch(flags: list[str]) -> tuple[float, float]:
    """The seconds until the run has finished, and those that a key pressed during it takes to be answered."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (ROWS, COLUMNS))
    screen = pyte.Screen(COLUMNS, ROWS)
    stream = pyte.ByteStream(screen)

    def wait_for(words: str) -> float:
        while not any(words in line for line in screen.display):
            assert select.select([ours], [], [], 60)[0], f"the dashboard never showed `{words}`"
            stream.feed(os.read(ours, 1 << 20))
        return time.perf_counter()

    start = time.perf_counter()
    environment = {**os.environ, "TERM": "xterm-256color"}
    with subprocess.Popen([MQRIG, "watch", *flags], stdin=theirs, stdout=theirs, env=environment) as process:
        try:
            pressed = wait_for("PASS")
            os.write(ours, b"?")
            answered = wait_for("Keys")
            assert "finished" not in screen.display[0], "the run was over before the key was pressed"
            return wait_for("finished") - start, answered - pressed
        finally:
            process.kill()


def dashboard() -> None:
    for broker, seconds in (("embedded", 600), ("memory", 3000)):
        flags = [*FLAGS, "--broker", broker, "--set", f"seconds={seconds}"]
        [plain] = fastest([MQRIG, "run", *flags], rounds=3)
        rounds = [watch(flags) for _ in range(3)]
        ratio, key = plain.seconds / min(taken for taken, _ in rounds), max(key for _, key in rounds)
        figure = f"{ratio:.2f} of the speed; a key is answered in {key * 1000:.0f} ms"
        report(f"The dashboard on 10,000 devices, `--broker {broker}`", figure)
