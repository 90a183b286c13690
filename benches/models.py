"""Compares mqrig's complete suites with AALpy's Wp, by size and by time, in one run.

Usage: python benches/models.py FOLDER [--mqrig target/release/mqrig]

FOLDER holds Mealy machines as DOT files, such as those in AALpy's DotModels.
"""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path

from aalpy.oracles.WpMethodEqOracle import (
    first_phase_it,
    second_phase_it,
)
from aalpy.utils import load_automaton_from_file

Word = tuple[str, ...]
METHODS = ("w", "wp", "hsi")
REPEATS = 5


def aalpy_wp(model: Path, extra_states: int) -> tuple[set[Word], float]:
    """The words of AALpy's Wp oracle, and the seconds that they took without parsing."""
    machine = load_automaton_from_file(model, "mealy", compute_prefixes=True)
    alphabet = machine.get_input_alphabet()
    start = time.perf_counter()
    separating = machine.compute_characterization_set()
    states = {tuple(state.prefix) for state in machine.states}
    transitions = {(*prefix, letter) for prefix in states for letter in alphabet}
    first = first_phase_it(alphabet, states, extra_states + 1, separating)
    second = second_phase_it(machine, alphabet, transitions - states, extra_states + 1)
    words = set(chain(first, second))
    return words, time.perf_counter() - start


def symbols(words: set[Word]) -> int:
    """Leaves out each word that begins another, as mqrig does."""
    beginnings = {word[:length] for word in words for length in range(len(word))}
    return sum(len(word) for word in words - beginnings)


def mqrig_tests(binary: Path, model: Path, extra_states: int, *flags: str) -> bytes:
    command = [str(binary), "model", "tests", str(model)]
    command += ["--extra-states", str(extra_states), *flags]
    return subprocess.run(command, check=True, capture_output=True).stdout


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def row(binary: Path, model: Path, extra_states: int) -> str:
    ours = partial(mqrig_tests, binary, model, extra_states)
    sizes = []
    for method in METHODS:
        suite = json.loads(ours("--method", method, "--json"))
        sizes.append(sum(len(test["inputs"]) for test in suite["tests"]))
    speedups, speedups_with_json = [], []
    for _ in range(REPEATS):
        words, theirs = aalpy_wp(model, extra_states)
        speedups.append(theirs / seconds(lambda: ours("--method", "wp")))
        with_json = seconds(lambda: ours("--method", "wp", "--json"))
        speedups_with_json.append(theirs / with_json)
    yardstick = symbols(words)
    cells = [
        model.stem,
        str(extra_states),
        str(yardstick),
        *map(str, sizes),
        f"{min(sizes) / yardstick:.2f}",
        f"{statistics.median(speedups):.1f}",
        f"{statistics.median(speedups_with_json):.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mqrig", type=Path, default=Path("target/release/mqrig"))
    arguments = parser.parse_args()
    models = sorted(arguments.folder.glob("*.dot"))
    if not models:
        parser.error(f"there is no .dot file in {arguments.folder}")
    headings = ["machine", "K", "AALpy's Wp", *METHODS]
    headings += ["smallest / AALpy's", "times as fast", "with --json"]
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for model in models:
        for extra_states in (0, 1):
            print(row(arguments.mqrig, model, extra_states), flush=True)


if __name__ == "__main__":
    main()
