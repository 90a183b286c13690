"""Compares the monitors with RTLola, many open obligations with few, and a long trace with a short one.

Usage: python benches/monitors.py [--mqrig target/release/mqrig]
"""

import argparse
import json
import random
import tempfile
from pathlib import Path

from measure import MQRIG, fastest, memory, once, report
from peers import rtlola

EVENTS = 1_000_000
WITHIN = 10

RESPONSE = f"""mqrig: 1
monitors:
  answered: {{when: {{sent: request}}, then: {{sent: answer}}, within: {WITHIN}s}}
"""

# The same in RTLola. An answer settles every request before it, so only the oldest that is open is kept.
RESPONSE_IN_RTLOLA = f"""input is_request: Bool
input time: Float64
output was_open := is_request.offset(by: -1).defaults(to: false)
output open_since: Float64 := if is_request && was_open then open_since.offset(by: -1).defaults(to: time) else time
trigger was_open && time - open_since.offset(by: -1).defaults(to: time) > {WITHIN}.0 "overdue"
"""

# Each request is answered `open` requests later, all on one topic, so only the payload tells them apart.
CORRELATED = """mqrig: 1
params: {open: 10, requests: 1}
duration: ${requests}ms
devices:
  peer:
    rules:
      - every: 1ms
        send:
          - {topic: request, payload: {id: "${tick}"}}
          - {topic: answer, payload: {id: "${tick - open}"}}
monitors:
"""
OBLIGATIONS = "  m: {when: {sent: request}, then: {sent: answer, if: msg.id == trigger.id}, within: 1m}\n"
EXPRESSION = """  m:
    events:
      request(id): {sent: request, with: {id: msg.id}}
      answer(id): {sent: answer, if: msg.id > 0, with: {id: msg.id}}
    trace: Open
    where: {Open: "{let id; request(id) (answer(id) within 1m | Open)}?"}
"""


def judges(binary: Path, folder: Path, topics: list[str]) -> tuple[list[str | Path], list[str | Path]]:
    """Our command and RTLola's, each with one event a second in a file of its own kind."""
    files = {
        "response.yaml": RESPONSE,
        "capture.txt": "".join(f"{1_700_000_000 + at}.0\t0\t0\t{topic}\t31\n" for at, topic in enumerate(topics)),
        "response.lola": RESPONSE_IN_RTLOLA,
        "events.csv": "time,is_request\n"
        + "".join(f"{at}.0,{json.dumps(topic == 'request')}\n" for at, topic in enumerate(topics)),
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    scenario, capture, specification, events = (folder / name for name in files)
    flags: list[str | Path] = ["--offline", "relative", "--csv-in", events, "--verbosity", "violations"]
    return [binary, "check", scenario, capture, "--json"], [rtlola(), "monitor", specification, *flags]


def beside_rtlola(binary: Path, folder: Path, events: int) -> None:
    late, late_in_rtlola = judges(binary, folder, ["request"] * (WITHIN + 1) + ["answer"])
    once(late, exit_code=1)
    assert "overdue" in once(late_in_rtlola).output
    dice = random.Random(1)
    topics: list[str] = []
    while len(topics) < events:
        topics += ["request"] * dice.randint(1, WITHIN) + ["answer"]
    ours, theirs = fastest(*judges(binary, folder, topics))
    assert json.loads(ours.output)["runs"][0]["monitors"][0]["checked"] == topics.count("request")
    assert "overdue" not in theirs.output, "the verdicts differ"
    figure = f"{theirs.seconds / ours.seconds:.1f} times: {ours.seconds:.2f} s against {theirs.seconds:.2f}"
    report(f"Bounded response over {events:,} events beside RTLola", f"{figure}, in {memory(ours, theirs)}")


def correlated(binary: Path, scenario: Path, events: int, still_open: int) -> list[str | Path]:
    return [binary, "run", scenario, "--json", "--set", f"requests={events // 2}", "--set", f"open={still_open}"]


def open_obligations(binary: Path, folder: Path, events: int) -> None:
    scenario = folder / "obligations.yaml"
    scenario.write_text(CORRELATED + OBLIGATIONS)
    few, many = fastest(*(correlated(binary, scenario, events, count) for count in (10, 10_000)))
    assert [json.loads(run.output)["runs"][0]["monitors"][0]["pending"] for run in (few, many)] == [10, 10_000]
    ratio = many.seconds / few.seconds
    figure = (
        f"{ratio:.2f} times: {many.seconds / events * 1e9:,.0f} ns an event against {few.seconds / events * 1e9:,.0f}"
    )
    report("10,000 open obligations against 10", figure)


def flat_memory(binary: Path, folder: Path, events: int) -> None:
    scenario = folder / "expression.yaml"
    scenario.write_text(CORRELATED + EXPRESSION)
    short, long = (once(correlated(binary, scenario, count, 3)) for count in (events // 10, events))
    assert json.loads(long.output)["runs"][0]["monitors"][0]["checked"] == events - 3
    figure = f"{long.megabytes:.1f} MB against {short.megabytes:.1f} for a tenth, in {long.seconds:.1f} s"
    report(f"A trace expression over {events:,} events", figure)


def monitors(binary: Path = MQRIG, events: int = EVENTS) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for benchmark in (beside_rtlola, open_obligations, flat_memory):
            benchmark(binary, Path(folder), events)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mqrig", type=Path, default=MQRIG)
    parser.add_argument("--events", type=int, default=EVENTS)
    arguments = parser.parse_args()
    monitors(arguments.mqrig, arguments.events)


if __name__ == "__main__":
    main()
