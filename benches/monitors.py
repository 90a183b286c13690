"""Compares the monitors with reelay, many open obligations with few, and a long trace with a short one.

Usage: python benches/monitors.py [--mqrig target/release/mqrig]
"""

import argparse
import json
import random
import sys
import tempfile
import time
from pathlib import Path

from measure import MQRIG, fastest, once, report

EVENTS = 1_000_000
WITHIN = 10

RESPONSE = f"""mqrig: 1
monitors:
  answered: {{when: {{sent: request}}, then: {{sent: answer}}, within: {WITHIN}s}}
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


def judge_with_reelay(topics: list[str]) -> int:
    """How many steps find a request overdue. There is one step a second."""
    import reelay

    pattern = f"not((not {{answer}}) since[{WITHIN}:] {{request}})"
    update = reelay.discrete_timed_monitor(pattern=pattern, condense=False).update
    events = {topic: {"request": topic == "request", "answer": topic == "answer"} for topic in ("request", "answer")}
    return sum(not update(events[topic])["value"] for topic in topics)


def read_topics(capture: Path) -> list[str]:
    with capture.open() as lines:
        return [line.split("\t")[3] for line in lines]


def write_capture(path: Path, topics: list[str]) -> None:
    path.write_text("".join(f"{1_700_000_000 + at}.0\t0\t0\t{topic}\t31\n" for at, topic in enumerate(topics)))


def beside_reelay(binary: Path, folder: Path, events: int) -> None:
    """Each is a process that reads the same capture. reelay's loop is also timed alone, with no start or reading."""
    assert [judge_with_reelay(["request"] * count + ["answer"]) for count in (WITHIN, WITHIN + 1)] == [0, 1]
    dice = random.Random(1)
    topics: list[str] = []
    while len(topics) < events:
        topics += ["request"] * dice.randint(1, WITHIN) + ["answer"]
    scenario, capture = folder / "response.yaml", folder / "capture.txt"
    scenario.write_text(RESPONSE)
    write_capture(capture, topics)
    ours, theirs = fastest(
        [binary, "check", scenario, capture, "--json"], [sys.executable, __file__, "--reelay", capture]
    )
    assert json.loads(ours.output)["runs"][0]["monitors"][0]["checked"] == topics.count("request")
    assert theirs.output.strip() == "0", "the verdicts differ"
    start = time.perf_counter()
    judge_with_reelay(topics)
    alone = time.perf_counter() - start
    ratio = theirs.seconds / ours.seconds
    figure = f"{ratio:.1f} times: {ours.seconds:.2f} s against {theirs.seconds:.2f}, of which its loop is {alone:.2f}"
    report(f"Bounded response over {events:,} events beside reelay", figure)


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
        for benchmark in (beside_reelay, open_obligations, flat_memory):
            benchmark(binary, Path(folder), events)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mqrig", type=Path, default=MQRIG)
    parser.add_argument("--events", type=int, default=EVENTS)
    parser.add_argument("--reelay", type=Path, metavar="CAPTURE", help="only judge this capture with reelay")
    arguments = parser.parse_args()
    if arguments.reelay:
        print(judge_with_reelay(read_topics(arguments.reelay)))
    else:
        monitors(arguments.mqrig, arguments.events)


if __name__ == "__main__":
    main()
