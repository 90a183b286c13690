"""What came of a run, read from the JSON of `mqrig run`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from mqrig._text import diagnostic, printable

Verdict = Literal["pass", "fail", "inconclusive"]

# The key of each kind of judge in the JSON, and its word.
KINDS = {"acceptance": "acceptance", "monitors": "monitor", "contracts": "contract"}
_LABELS = {"pass": "PASS", "fail": "FAIL", "inconclusive": "????"}
_LINES_OF_OUTPUT = 15


@dataclass(frozen=True)
class Judgement:
    """One judge's verdict on one run. Each service has one too, of the kind `service`, which fails if it crashes."""

    kind: str
    name: str
    verdict: Verdict
    reason: str
    case: str | None
    evidence: list[str] = field(repr=False)
    again: str = field(repr=False)

    def __str__(self) -> str:
        case = "" if self.case is None else f" [{self.case}]"
        heading = f"{_LABELS[self.verdict]} {self.kind:10}  {self.name}{case}"
        if self.verdict != "fail":
            return printable(f"{heading}  ({self.reason})")
        return "\n".join(map(printable, [heading, *(f"  {line}" for line in self.evidence), f"  again:  {self.again}"]))


class Result:
    """The runs of one `mqrig run`. There are several for a pattern or a folder."""

    def __init__(self, json: dict[str, Any]) -> None:
        self.json = json
        self.verdict: Verdict = json["verdict"]
        self.judgements = [judgement for run in json["runs"] for judgement in _judgements(run)]
        self.warnings = [diagnostic(warning) for warning in json["warnings"]]

    @property
    def passed(self) -> bool:
        """Whether a judge passed and none failed. A run in which nothing was decided has not passed."""
        return self.verdict == "pass"

    @property
    def failures(self) -> list[str]:
        """The names of the judges that failed in any run."""
        return self._names("fail")

    @property
    def inconclusive(self) -> list[str]:
        return self._names("inconclusive")

    def _names(self, verdict: Verdict) -> list[str]:
        return list(dict.fromkeys(judgement.name for judgement in self.judgements if judgement.verdict == verdict))

    def __repr__(self) -> str:
        return f"Result(verdict={self.verdict!r}, failures={self.failures!r}, inconclusive={self.inconclusive!r})"

    def __str__(self) -> str:
        """Every verdict, with the evidence for each failure."""
        return "\n".join([*map(str, self.judgements), *(f"warning: {warning}" for warning in self.warnings)])


def crash_name(service: str) -> str:
    """As in mqrig's JUnit report."""
    return f"{service} does not crash"


def _judgements(run: dict[str, Any]) -> list[Judgement]:
    found = []
    case, again = run["case"], run["again"]
    output = [line for service in run["services"] for line in _output(service)]
    for key, kind in KINDS.items():
        for judge in run[key]:
            evidence = _evidence(judge) + output if judge["verdict"] == "fail" else []
            found.append(Judgement(kind, judge["name"], judge["verdict"], judge["reason"], case, evidence, again))
    for service in run["services"]:
        name, crash = crash_name(service["name"]), service["crash"]
        if crash:
            found.append(Judgement("service", name, "fail", crash, case, [f"it {crash}", *_output(service)], again))
        else:
            found.append(Judgement("service", name, "pass", "no crash", case, [], again))
    return found


def _evidence(judge: dict[str, Any]) -> list[str]:
    clues = judge["evidence"]
    lines = [f"{clue['at_seconds']:.3f}s  {clue['text']}" for clue in clues]
    if not clues or clues[-1]["text"] not in judge["reason"]:
        lines.append(f"so      {judge['reason']}")
    if judge["violations"] > 1:
        lines.append(f"in all  {judge['violations']} violations")
    if judge["cause"]:
        lines.append(f"cause?  {judge['cause']}")
    return lines


def _output(service: dict[str, Any]) -> list[str]:
    return [f"{service['name']}> {line}" for line in service["output"][-_LINES_OF_OUTPUT:]]
