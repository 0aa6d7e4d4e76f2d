"""Calls the program, and turns its exit codes into exceptions."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Union

Json = dict[str, Any]
FilePath = Union[str, "os.PathLike[str]"]
Scenario = Union[Mapping[str, Any], FilePath]

EXIT_BAD_INPUT = 2


class Error(Exception):
    """The program gave no answer."""


class InputError(Error, ValueError):
    """The scenario or an option is wrong. The message has the place, the cause and a remedy."""


class SimulationError(Error):
    """The simulation could not finish, as after a deadlock."""


class FailureWarning(UserWarning):
    """There is an answer, but an expectation, a payload or a baseline failed, or a point did."""


@dataclass(frozen=True)
class Reply:
    """`trouble` is what the program said if its exit code was not 0, and else None."""

    document: Json
    trouble: str | None


def program() -> str:
    name = os.environ.get("FABRICAST") or "fabricast"
    found = shutil.which(name)
    if found is None:
        raise Error(f"there is no program {name!r}; install it, or set FABRICAST to its path")
    return os.path.abspath(found)


def path_text(path: FilePath) -> str:
    """As in a shell, a leading ~ is the home folder."""
    return os.path.expanduser(path)


def plain(value: object) -> object:
    """Stands in for what `json` cannot write: paths, ranges, and NumPy's numbers and arrays."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    raise TypeError(f"a {type(value).__name__} is not JSON; use a list, a dict, a number or text")


def json_text(value: object, place: str) -> str:
    try:
        return json.dumps(value, default=plain, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{place}: {error}") from None


def flags_for(overrides: Mapping[str, Any] | None, options: Mapping[str, Any]) -> list[str]:
    """`time_limit="60s"` gives --time-limit=60s, True a bare flag, and a list one for each item."""
    flags = [f"--set={path}={json_text(value, path)}" for path, value in (overrides or {}).items()]
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            flags.append(flag)
        elif value is not None and value is not False:
            items: Iterable[Any] = value if isinstance(value, (list, tuple)) else [value]
            flags += [f"{flag}={path_text(item) if isinstance(item, (str, os.PathLike)) else item}"
                      for item in items]
    return flags


def call(words: Sequence[str], stdin: str = "", folder: Path | None = None) -> Reply:
    done = subprocess.run([program(), words[0], "--json", *words[1:]], input=stdin, cwd=folder,
                          capture_output=True, encoding="utf-8", errors="replace", check=False)
    message = done.stderr.strip()
    if done.returncode == EXIT_BAD_INPUT:
        raise InputError(message)
    if done.returncode < 0 or not done.stdout:
        raise SimulationError(message or f"the program ended with status {done.returncode}")
    return Reply(json.loads(done.stdout), message if done.returncode != 0 else None)


def ask(command: str, scenario: Scenario, flags: Sequence[str],
        folder: Path | None = None) -> Reply:
    if isinstance(scenario, Mapping):
        return call([command, "-", *flags], json_text(scenario, "the scenario"), folder)
    path = path_text(scenario)
    return call([command, "./" + path if path.startswith("-") else path, *flags], folder=folder)
