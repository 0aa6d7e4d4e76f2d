"""The program's commands as functions."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, cast

from ._program import (FailureWarning, FilePath, InputError, Json, Reply, Scenario, ask, call,
                       flags_for, path_text)
from ._results import Result, Sweep


def passes(reply: Reply, depth: int) -> bool:
    """Warns if it does not, at the caller of the function that is `depth` calls above this one."""
    if reply.trouble is not None:
        warnings.warn(reply.trouble, FailureWarning, stacklevel=depth + 2)
    return reply.trouble is None


def ask_with_page(command: str, scenario: Scenario, flags: list[str], page: FilePath | None = None,
                  folder: Path | None = None) -> tuple[Reply, str]:
    with tempfile.TemporaryDirectory(prefix="fabricast-") as scratch:
        path = Path(path_text(page) if page else Path(scratch, "report.html"))
        reply = ask(command, scenario, [*flags, f"--report={path}"], folder)
        return reply, path.read_text(encoding="utf-8")


def page_of_run(scenario: Scenario, flags: list[str], folder: Path) -> str:
    return ask_with_page("run", scenario, flags, folder=folder)[1]


def run(scenario: Scenario, *, set: Mapping[str, Any] | None = None, design: str | None = None,
        **options: Any) -> Result:
    """Simulates a scenario, which is a dict or the path of a file.

    `set` replaces values by their paths. Any other flag of `fabricast run` is a keyword, as in
    `explain=True`. The files that a dict names are found from the current folder.
    """
    reply = ask("run", scenario, flags_for(set, {"design": design, **options}))
    folder = Path.cwd()
    if not isinstance(scenario, Mapping):
        folder = Path(path_text(scenario)).absolute().parent
    # The result has the scenario as it ran, so later edits of the original change nothing here.
    as_run = {**reply.document["scenario"], "name": reply.document["name"]}
    flags = flags_for(None, {name: options.get(name) for name in ("explain", "allow_programs")})
    return Result(reply.document, passes(reply, 1), partial(page_of_run, as_run, flags, folder))


def explore(command: str, scenario: Scenario, overrides: Mapping[str, Any] | None,
            options: dict[str, Any]) -> Sweep:
    path = options.pop("report", None)
    reply, page = ask_with_page(command, scenario, flags_for(overrides, options), path)
    return Sweep(reply.document, passes(reply, 2), page)


def sweep(scenario: Scenario, *, set: Mapping[str, Any] | None = None, jobs: int | None = None,
          out: FilePath | None = None, **options: Any) -> Sweep:
    """Runs and ranks every point of a scenario. With `out`, it reuses that folder's results.

    Any other flag of `fabricast sweep` is a keyword, as in `time_limit="600s"`.
    """
    return explore("sweep", scenario, set, {"jobs": jobs, "out": out, **options})


def search(scenario: Scenario, *, evaluations: int | None = None, seed: int | None = None,
           set: Mapping[str, Any] | None = None, jobs: int | None = None,
           out: FilePath | None = None, **options: Any) -> Sweep:
    """As `sweep`, but it runs at most `evaluations` points, and expectations are constraints."""
    return explore("search", scenario, set,
                   {"evaluations": evaluations, "seed": seed, "jobs": jobs, "out": out, **options})


def catalog(kind: str | None = None) -> list[Json]:
    """The `name`, `kind` and `description` of each built-in part, or of those of one kind."""
    parts = cast("list[Json]", call(["catalog"]).document["parts"])
    kinds = sorted({each["kind"] for each in parts})
    if kind is not None and kind not in kinds:
        raise InputError(f"unknown kind {kind!r}; use one of {', '.join(kinds)}")
    return [each for each in parts if kind in (None, each["kind"])]


def part(name: str) -> Json:
    """A built-in part with its sources, ready to be changed and put under a scenario's `parts`."""
    return call(["catalog", name]).document
