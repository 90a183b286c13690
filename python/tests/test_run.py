import os
import subprocess
import sys

import pytest

from mqrig import MqrigError, MqrigWarning, Rig, find_binary


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, bell):
    (tmp_path / "bell.yaml").write_text(bell)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_fault_fails_the_judges_that_notice_it(mqrig):
    assert mqrig.run("bell.yaml").passed
    result = mqrig.run("bell.yaml", faults=["delay 2s to bell"])
    assert result.failures == ["it is quick"] and not result.passed
    assert mqrig.run("bell.yaml", faults="drop").failures == ["it rings", "it is quick"]


def test_a_failure_reads_as_it_does_from_the_command(mqrig):
    command = [find_binary(), "run", "bell.yaml", "--fault", "delay 2s to bell", "--seed", "7"]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    assert str(mqrig.run("bell.yaml", faults=["delay 2s to bell"], seed=7)) in printed


def test_settings_keep_their_types(mqrig):
    result = mqrig.run("bell.yaml", settings={"presses": 2, "loud": True, "rooms": ["a b", "é"]})
    assert result.failures == ["it rings"]
    with pytest.raises(MqrigError, match="did you mean `presses`"):
        mqrig.run("bell.yaml", settings={"preses": 2})


def test_a_run_that_decides_nothing_has_not_passed(mqrig, folder):
    (folder / "empty.yaml").write_text("mqrig: 1\nduration: 1s\ndevices: {idle: {}}")
    with pytest.warns(MqrigWarning, match="nothing judges"):
        result = mqrig.run("empty.yaml")
    assert (result.passed, result.failures, result.verdict) == (False, [], "inconclusive")


def test_an_inconclusive_judge_warns_and_fails_a_strict_run(mqrig, folder, untried):
    (folder / "bell.yaml").write_text(untried)
    with pytest.warns(MqrigWarning, match="a knock is heard"):
        assert mqrig.run("bell.yaml").inconclusive == ["a knock is heard"]
        assert not mqrig.run("bell.yaml", strict=True).passed


def test_a_bad_fault_raises_mqrigs_own_error(mqrig):
    with pytest.raises(MqrigError, match="did you mean `bell`"):
        mqrig.run("bell.yaml", faults=["drop to bel"])


def test_a_scenario_is_found_in_either_folder_but_never_guessed(folder, bell):
    (folder / "tests").mkdir()
    (folder / "tests" / "-own.yaml").write_text(bell)
    rig = Rig(folder / "tests")
    assert rig.run("-own.yaml").passed and rig.run("bell.yaml").passed
    with pytest.raises(MqrigError, match=r"there is no .*tests.*, and no"):
        rig.run("gone.yaml")
    (folder / "tests" / "bell.yaml").write_text(bell)
    with pytest.raises(MqrigError, match="could be"):
        rig.run("bell.yaml")


def test_a_failed_test_shows_the_evidence_and_a_command_that_works_where_pytest_was_started(pytester, bell):
    pytester.makefile(".yaml", **{"tests/bell": bell})
    pytester.makepyfile(**{"tests/test_it": "def test_it(mqrig): assert mqrig.run('bell.yaml', faults='drop').passed"})
    result = pytester.runpytest("--mqrig-seed=5")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        ["*nothing received on door/ring", "*mqrig run *tests*bell.yaml* --seed 5 --fault drop"]
    )


@pytest.mark.skipif(sys.platform != "linux", reason="the rig's clock needs Linux")
def test_a_python_service_runs_on_the_rigs_clock_with_this_environments_packages(mqrig, folder, monkeypatch):
    if sys.prefix != sys.base_prefix:
        monkeypatch.setenv("PATH", os.defpath)
    (folder / "timer.py").write_text(TIMER)
    (folder / "timer.yaml").write_text(HOURLY)
    result = mqrig.run("timer.yaml", clock="rig")
    assert result.json["runs"][0]["clock"] == "rig"
    assert result.passed and not result.inconclusive


TIMER = """\
import os, time
from paho.mqtt import publish

while True:
    publish.single("tick", time.time(), hostname=os.environ["MQTT_HOST"], port=int(os.environ["MQTT_PORT"]))
    time.sleep(3600)
"""

HOURLY = """\
mqrig: 1
duration: 5h30m
services:
  timer: {command: python3 timer.py}
monitors:
  it ticks each hour: {when: {sent: tick}, then: {sent: tick}, within: 1h}
"""
