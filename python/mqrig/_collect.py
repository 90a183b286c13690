"""A scenario file as pytest's tests: one for each judge, all from one run."""

import functools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from mqrig._binary import MqrigError, MqrigWarning, run_for_json
from mqrig._results import KINDS, Judgement, Result, crash_name
from mqrig._rig import shortest
from mqrig._text import printable

# A judge's kind and name, and the case.
JudgeKey = tuple[str, str, str | None]


class ScenarioFile(pytest.File):
    """Collecting it only reads the file. It is run when the first of its tests is."""

    _outcome: Result | MqrigError | None = None

    def collect(self) -> Iterator[pytest.Item]:
        try:
            cases = self._mqrig("--list")["cases"]
        except MqrigError as error:
            raise self.CollectError(str(error)) from None
        for case in cases:
            judges = [(kind, name) for key, kind in KINDS.items() for name in case[key]]
            judges += [("service", crash_name(service)) for service in case["services"]]
            suffix = "" if case["case"] is None else f" [{case['case']}]"
            for kind, name in judges:
                title = printable(f"{kind}: {name}{suffix}")
                yield JudgeItem.from_parent(self, name=title, judge=(kind, name, case["case"]))
        if not any(case[key] for case in cases for key in KINDS):
            raise self.CollectError(f"nothing judges {self.path.name}: add `acceptance:` or `monitors:`")
        if self.config.getoption("mqrig_strict"):
            yield WarningsItem.from_parent(self, name="there is no warning")

    def _mqrig(self, *flags: str) -> dict[str, Any]:
        # From where pytest was started, so that the command that repeats the run can be pasted there.
        folder = self.config.invocation_params.dir
        return run_for_json(["run", "--json", *flags, "--", shortest(self.path, folder)], folder)

    def result(self) -> Result:
        """Fails the test that asks, if there could be no run."""
        if self._outcome is None:
            try:
                self._outcome = Result(self._mqrig(f"--seed={self.config.getoption('mqrig_seed')}"))
            except MqrigError as error:
                self._outcome = error
            else:
                for warning in self._outcome.warnings:
                    warnings.warn_explicit(warning, MqrigWarning, str(self.path), 0)
        if isinstance(self._outcome, MqrigError):
            pytest.fail(str(self._outcome), pytrace=False)
        return self._outcome

    @functools.cached_property
    def judgements(self) -> dict[JudgeKey, Judgement]:
        return {(one.kind, one.name, one.case): one for one in self.result().judgements}


class ScenarioItem(pytest.Item):
    """A test that looks at its file's run."""

    parent: ScenarioFile

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class JudgeItem(ScenarioItem):
    def __init__(self, *, judge: JudgeKey, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._judge = judge

    def runtest(self) -> None:
        judgement = self.parent.judgements.get(self._judge)
        if judgement is None:
            pytest.fail("the run has no such judge: the file has changed since it was collected", pytrace=False)
        if judgement.verdict == "fail":
            pytest.fail(str(judgement), pytrace=False)
        if judgement.verdict != "pass":
            reason = printable(f"`{judgement.name}` was inconclusive: {judgement.reason}")
            if self.config.getoption("mqrig_strict"):
                pytest.fail(f"{reason}\n  again:  {printable(judgement.again)}", pytrace=False)
            pytest.skip(reason)


class WarningsItem(ScenarioItem):
    def runtest(self) -> None:
        if said := self.parent.result().warnings:
            pytest.fail("\n".join(f"warning: {warning}" for warning in said), pytrace=False)
