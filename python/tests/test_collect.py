import sys

import pytest

has_services = pytest.mark.skipif(sys.platform == "win32", reason="services need Unix")


def scenario(pytester, text):
    pytester.path.joinpath("bell.mqrig.yaml").write_text(text)


def with_service(bell, command):
    """The service is ready once it has printed something."""
    return f"{bell}services:\n  cloud:\n    command: {command}\n    ready: {{log: up}}\n"


def test_each_judge_is_a_test_and_other_yaml_is_left_alone(pytester, bell):
    scenario(pytester, bell)
    pytester.makefile(".yaml", other="not: a scenario")
    result = pytester.runpytest("-v")
    result.assert_outcomes(passed=3)
    titles = ["acceptance: it rings", "monitor: it is quick", "contract: it counts up"]
    result.stdout.fnmatch_lines([f"bell.mqrig.yaml::{title} PASSED*" for title in titles])
    pytester.runpytest("bell.mqrig.yaml::monitor: it is quick").assert_outcomes(passed=1)


def test_only_the_judge_that_fails_fails_and_it_shows_the_evidence_and_the_command(pytester, bell):
    scenario(pytester, bell + "faults: [delay 2s to bell]")
    result = pytester.runpytest("--mqrig-seed=3")
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(
        [
            "  0.000s  button sent door/ring*",
            "  1.000s  nothing received on door/ring",
            "  cause?  that message was delayed by `delay 2s to bell`",
            "  again:  mqrig run bell.mqrig.yaml --seed 3",
        ]
    )


def test_an_inconclusive_judge_is_skipped_or_if_strict_fails(pytester, untried):
    scenario(pytester, untried)
    result = pytester.runpytest("-rs")
    result.assert_outcomes(passed=3, skipped=1, warnings=1)
    result.stdout.fnmatch_lines(["SKIPPED*bell.mqrig.yaml*`a knock is heard` was inconclusive*"])
    pytester.runpytest("--mqrig-strict").assert_outcomes(passed=3, failed=2)


def test_a_fault_that_never_fires_fails_only_if_strict(pytester, bell):
    scenario(pytester, bell + "faults: [drop topic other]")
    pytester.runpytest().assert_outcomes(passed=3, warnings=1)
    pytester.runpytest("--mqrig-strict").assert_outcomes(passed=3, failed=1)


def test_each_case_of_a_pattern_has_its_own_verdicts(pytester, bell):
    scenario(pytester, bell.replace("presses: 1, ", "") + "pattern: {values: {presses: [1, 2]}}")
    result = pytester.runpytest()
    result.assert_outcomes(passed=5, failed=1)
    result.stdout.fnmatch_lines(["*again:  mqrig run bell.mqrig.yaml --case presses=2 --seed 1"])


def test_a_bad_file_shows_mqrigs_error_and_no_traceback(pytester, bell):
    scenario(pytester, bell.replace("bell.rings", "bell.rigns"))
    result = pytester.runpytest()
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["*--> bell.mqrig.yaml:18:*", "*did you mean `rings`?"])
    result.stdout.no_fnmatch_line("*_collect.py*")


def test_a_file_with_no_judge_is_an_error(pytester):
    scenario(pytester, "mqrig: 1\nduration: 1s\ndevices: {idle: {}}")
    result = pytester.runpytest()
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["nothing judges bell.mqrig.yaml*"])


def test_a_name_cannot_act_on_the_terminal(pytester, bell):
    scenario(pytester, bell.replace("it is quick", '"quick\\e[2J"') + "faults: [delay 2s]")
    result = pytester.runpytest("-v")
    result.assert_outcomes(passed=2, failed=1)
    assert "\x1b[2J" not in result.stdout.str()


@has_services
def test_collecting_starts_no_service_and_the_tests_share_one_run(pytester, bell):
    scenario(pytester, with_service(bell, "echo >>starts; echo up; exec sleep 60"))
    pytester.runpytest("--collect-only").stdout.fnmatch_lines(["*4 tests collected*"])
    assert not (pytester.path / "starts").exists()
    pytester.runpytest().assert_outcomes(passed=4)
    assert (pytester.path / "starts").read_text() == "\n"


@has_services
def test_a_crash_fails_although_every_judge_passes(pytester, bell):
    scenario(pytester, with_service(bell, "echo up; sleep 0.3; echo out of cheese; exit 9") + "duration: 1500ms")
    result = pytester.runpytest()
    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(["*service: cloud does not crash*", "*it crashed at*", "*cloud> out of cheese"])


@has_services
def test_a_service_that_does_not_start_fails_every_test_and_is_tried_once(pytester, bell):
    scenario(pytester, with_service(bell, "echo >>starts; echo no database; exit 9"))
    result = pytester.runpytest()
    result.assert_outcomes(failed=4)
    result.stdout.fnmatch_lines(["*> no database"])
    assert (pytester.path / "starts").read_text() == "\n"
