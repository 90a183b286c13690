import importlib.metadata
import importlib.resources
import os
import shutil
import subprocess
import sys

import pytest

from mqrig import MqrigError, find_binary


def python_m(*arguments, **variables):
    command = [sys.executable, "-m", "mqrig", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env={**os.environ, **variables})


def test_python_m_finds_the_command_with_no_path_and_keeps_its_exit_code():
    assert python_m("--version", PATH="").stdout.split() == ["mqrig", importlib.metadata.version("mqrig")]
    assert python_m("run", "no-such.yaml").returncode == 2


def test_the_package_says_that_it_is_typed():
    assert (importlib.resources.files("mqrig") / "py.typed").is_file()


def test_a_variable_names_another_binary(monkeypatch, tmp_path):
    copy = shutil.copy(find_binary(), tmp_path)
    monkeypatch.setenv("MQRIG_BINARY", copy)
    assert str(find_binary()) == copy


def test_a_variable_that_names_no_program_is_an_error_and_not_ignored(monkeypatch, tmp_path):
    monkeypatch.setenv("MQRIG_BINARY", str(tmp_path / "gone"))
    with pytest.raises(MqrigError, match="MQRIG_BINARY"):
        find_binary()
    ran = python_m("--version")
    assert ran.returncode == 3 and ran.stderr.startswith("error: MQRIG_BINARY")
