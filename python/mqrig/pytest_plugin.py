"""The pytest plugin: its options, the `mqrig` fixture, and which files it collects."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from mqrig._collect import ScenarioFile, ScenarioItem
from mqrig._events import WaitTimeout
from mqrig._rig import Rig

_RIG = pytest.StashKey[Rig]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("mqrig")
    group.addoption("--mqrig-seed", type=int, default=1, metavar="N", help="the seed of mqrig's runs and brokers")
    group.addoption(
        "--mqrig-strict", action="store_true", help="fail a scenario on a warning, and a judge that is inconclusive"
    )


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.name.endswith((".mqrig.yaml", ".mqrig.yml")):
        return ScenarioFile.from_parent(parent, path=file_path)
    return None


@pytest.fixture
def mqrig(request: pytest.FixtureRequest) -> Iterator[Rig]:
    """Runs scenarios with `mqrig.run(PATH)`, and starts brokers with `mqrig.broker()`."""
    __tracebackhide__ = True
    option = request.config.getoption
    with Rig(request.path.parent, seed=option("mqrig_seed"), strict=option("mqrig_strict")) as rig:
        request.node.stash[_RIG] = rig
        yield rig
    # The node lasts for the whole session, and its brokers' events should not.
    del request.node.stash[_RIG]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    report: pytest.TestReport = (yield).get_result()
    has_said_all = call.excinfo and call.excinfo.errisinstance(WaitTimeout)
    if report.failed and not has_said_all and _RIG in item.stash and (seen := item.stash[_RIG].describe()):
        report.sections.append(("mqrig", seen))
    # pytest would give a line of this plugin as the place of the skip.
    if report.skipped and isinstance(item, ScenarioItem) and isinstance(report.longrepr, tuple):
        report.longrepr = (str(item.path), 1, report.longrepr[2])
