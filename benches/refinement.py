"""Decides the car alarm's mutants at each scale, symbolically and by explicit search, in one run.

Usage: python benches/refinement.py
"""

import json
from pathlib import Path

from measure import HERE, MQRIG, Measure, fastest, report

SPEC = HERE.parent / "scenarios" / "car-alarm" / "parts" / "spec.yaml"
OPERATORS = "guard-true,invert-comparison,increment-constant"
SCALES = (1, 10, 100, 1000)
EXPLICIT_SCALES = (1, 10)


def command(scale: int, engine: str) -> list[str | Path]:
    flags = ["--operators", OPERATORS, "--set", f"scale={scale}", "--engine", engine]
    return [MQRIG, "model", "mutants", SPEC, *flags, "--jobs", "1", "--json"]


def verdicts(measure: Measure) -> list[tuple[str, str, bool | None]]:
    mutants = json.loads(measure.output)["mutants"]
    return [(mutant["id"], mutant["status"], mutant.get("refines")) for mutant in mutants]


def refinement() -> None:
    symbolic = fastest(*(command(scale, "symbolic") for scale in SCALES))
    explicit = fastest(*(command(scale, "explicit") for scale in EXPLICIT_SCALES), rounds=1)
    expected = verdicts(symbolic[0])
    for measure in symbolic + explicit:
        if verdicts(measure) != expected or any(status == "unknown" for _, status, _ in expected):
            raise SystemExit("the verdicts are not all decided and the same")
    for engine, scales, measures in (("symbolic", SCALES, symbolic), ("explicit", EXPLICIT_SCALES, explicit)):
        for scale, measure in zip(scales, measures, strict=True):
            ratio = measure.seconds / measures[0].seconds
            report(
                f"{len(expected)} car alarm mutants, {engine}, scale {scale}",
                f"{measure.seconds:.2f} s, {ratio:.1f} times that of scale 1",
            )


if __name__ == "__main__":
    refinement()
