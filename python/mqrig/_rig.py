"""What the `mqrig` fixture is: a way to run scenarios and to start brokers."""

import contextlib
import json
import os
import warnings
from collections import deque
from collections.abc import Iterable, Mapping
from pathlib import Path

from mqrig._binary import MqrigError, MqrigWarning, run_for_json
from mqrig._broker import Broker
from mqrig._results import Result

_MOST_DESCRIBED = 5


class Rig:
    """Runs scenarios and starts brokers.

    Scenarios are sought in `folder` as well as in the current folder. `seed` and `strict` are the defaults for each
    run. Brokers that are still open are closed at the end of a `with` block.
    """

    def __init__(self, folder: str | os.PathLike[str] = ".", *, seed: int = 1, strict: bool = False) -> None:
        self._folder = Path(folder)
        self._seed = seed
        self._strict = strict
        self._latest: deque[Result | Broker] = deque(maxlen=_MOST_DESCRIBED)
        self._brokers = contextlib.ExitStack()

    def run(
        self,
        path: str | os.PathLike[str],
        *,
        faults: str | Iterable[str] = (),
        settings: Mapping[str, object] | None = None,
        seed: int | None = None,
        clock: str | None = None,
        case: str | None = None,
        strict: bool | None = None,
        flags: str | Iterable[str] = (),
    ) -> Result:
        """Does `mqrig run`. A failed judge is in the result, and a bad file or fault raises `MqrigError`."""
        __tracebackhide__ = True
        arguments = self._shared_flags(faults, seed, flags)
        arguments += [f"--set={name}={_spelt(value)}" for name, value in (settings or {}).items()]
        arguments += [f"--{name}={value}" for name, value in [("clock", clock), ("case", case)] if value is not None]
        if self._strict if strict is None else strict:
            arguments.append("--strict")
        result = Result(run_for_json(["run", "--json", *arguments, "--", self._find(Path(path))]))
        self._latest.append(result)
        for warning in result.warnings:
            warnings.warn(warning, MqrigWarning, stacklevel=2)
        return result

    def broker(
        self,
        *,
        faults: str | Iterable[str] = (),
        port: int = 0,
        seed: int | None = None,
        flags: str | Iterable[str] = (),
    ) -> Broker:
        """Starts `mqrig broker`, by default on a free port of this machine."""
        __tracebackhide__ = True
        broker = self._brokers.enter_context(Broker([f"--port={port}", *self._shared_flags(faults, seed, flags)]))
        self._latest.append(broker)
        return broker

    def describe(self) -> str:
        """The verdicts and evidence of the last few runs, and the last events of the last few brokers."""
        return "\n\n".join(map(str, self._latest))

    def __enter__(self) -> "Rig":
        return self

    def __exit__(self, *_: object) -> None:
        __tracebackhide__ = True
        self._brokers.close()

    def _shared_flags(self, faults: str | Iterable[str], seed: int | None, flags: str | Iterable[str]) -> list[str]:
        seed = self._seed if seed is None else seed
        return [f"--seed={seed}", *(f"--fault={fault}" for fault in _each(faults)), *_each(flags)]

    def _find(self, path: Path) -> str:
        __tracebackhide__ = True
        places = list(dict.fromkeys([(self._folder / path).absolute(), path.absolute()]))
        found = [place for place in places if place.exists()]
        if not found:
            raise MqrigError("there is no " + ", and no ".join(f"`{place}`" for place in places))
        if not found[0].samefile(found[-1]):
            raise MqrigError(f"`{path}` could be `{found[0]}` or `{found[1]}`: give its full path")
        return shortest(found[0], Path.cwd())


def shortest(path: Path, folder: Path) -> str:
    """As a person in `folder` would type it, since it appears in the command that repeats a run."""
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def _each(words: str | Iterable[str]) -> Iterable[str]:
    return [words] if isinstance(words, str) else words


def _spelt(value: object) -> str:
    return str(value) if isinstance(value, str | os.PathLike) else json.dumps(value, ensure_ascii=False)
