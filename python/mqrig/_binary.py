"""Finds the `mqrig` program, and runs those of its commands that print JSON."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Any


class MqrigError(Exception):
    """mqrig refused a file, a fault or a flag, or could not do the run. The text is mqrig's own."""


class MqrigWarning(UserWarning):
    """Something that `--strict` would fail, such as a fault that never fired."""


def find_binary() -> Path:
    """The program that `MQRIG_BINARY` names, or else the one that was installed with this package."""
    if named := os.environ.get("MQRIG_BINARY"):
        if found := shutil.which(named):
            return Path(found).absolute()
        raise MqrigError(f"MQRIG_BINARY is `{named}`, which is not a program")
    name = "mqrig.exe" if sys.platform == "win32" else "mqrig"
    site = Path(__file__).parent.parent
    # Where `pip install --target` puts it, and then an ordinary or an editable install.
    places = [site / "bin" / name, *_recorded(site, name), Path(sysconfig.get_path("scripts"), name)]
    for place in places:
        if place.is_file():
            return Path(os.path.abspath(place))
    raise MqrigError(f"there is no `{places[-1]}`: install mqrig's wheel, or name the program in MQRIG_BINARY")


def _recorded(site: Path, name: str) -> list[Path]:
    """Where the installer says that it put the program. That covers `--user` and `--prefix`."""
    # Slow to import, and every run of pytest imports this module.
    from importlib.metadata import distributions

    files = [file for package in distributions(name="mqrig", path=[str(site)]) for file in package.files or []]
    return [site / file for file in files if file.name == name]


def environment() -> dict[str, str]:
    """With this virtual environment active, so that a service's `python3` has the test's packages."""
    if sys.prefix == sys.base_prefix:
        return dict(os.environ)
    folders = os.get_exec_path()
    scripts = sysconfig.get_path("scripts")
    return {**os.environ, "PATH": os.pathsep.join(folders if scripts in folders else [scripts, *folders])}


def run_for_json(arguments: Sequence[str], folder: Path | None = None) -> dict[str, Any]:
    """A failed judge is a result. Any other trouble is an error, with what mqrig said of it."""
    __tracebackhide__ = True
    done = subprocess.run(
        [find_binary(), *arguments], cwd=folder, env=environment(), stdin=subprocess.DEVNULL, capture_output=True
    )
    if done.returncode not in (0, 1) or not done.stdout.startswith(b"{"):
        raise ended(done.returncode, done.stderr)
    printed: dict[str, Any] = json.loads(done.stdout)
    return printed


def ended(code: int, stderr: bytes) -> MqrigError:
    said = stderr.decode(errors="replace").strip()
    return MqrigError(said if said and code in (2, 3) else f"mqrig ended with exit code {code}\n{said}".strip())
