"""The program's JSON documents, with names for their main parts."""

from __future__ import annotations

import html
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from ._program import FilePath, Json, path_text

if TYPE_CHECKING:
    import pandas


def data_frame(records: list[Json]) -> pandas.DataFrame:
    import pandas  # Only data frames need it.

    return pandas.DataFrame(records)


def settings_of(entry: Json) -> Json:
    """The design of a point or of a line of the ranking, and its swept and tuned values."""
    design = {} if entry["design"] is None else {"design": entry["design"]}
    return {**design, **entry["parameters"], **entry["tuned"]}


@dataclass(frozen=True)
class Report:
    """An HTML page that works offline. A notebook shows it inline."""

    html: str = field(repr=False)
    height: int = 800
    """Of the frame in a notebook, in pixels."""

    def save(self, path: FilePath) -> None:
        Path(path_text(path)).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and scripts apart from the notebook's.
        return (f'<iframe title="Fabricast report" sandbox="allow-scripts allow-downloads" '
                f'style="width: 100%; height: {self.height:d}px; border: 0" '
                f'srcdoc="{html.escape(self.html)}"></iframe>')


@dataclass(repr=False)
class Document:
    data: Json
    """The whole document, as --json prints it. `document["name"]` is `document.data["name"]`."""
    passed: bool
    """Whether the exit code was 0: nothing failed, and every point finished."""
    _page: str | Callable[[], str] = field(compare=False)
    """The report, or what makes it when it is first asked for. Both can be pickled."""

    def __getitem__(self, name: str) -> Any:
        return self.data[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.data)

    def report(self, height: int = Report.height) -> Report:
        if callable(self._page):
            self._page = self._page()
        return Report(self._page, height)


class Result(Document):
    """One run. Its `report()` simulates the scenario again, to record a timeline."""

    @property
    def rows(self) -> list[Json]:
        return cast("list[Json]", self["rows"])

    @property
    def system(self) -> Json:
        """The counts of parts, the cost and power, and the `bill`."""
        return cast(Json, self["system"])

    @property
    def bottleneck(self) -> str:
        return cast(str, self["bottleneck"])

    def to_pandas(self) -> pandas.DataFrame:
        return data_frame(self.rows)

    def __repr__(self) -> str:
        return f"<Result of {self['name']!r} in {len(self.rows)} rows. {self.bottleneck}>"


class Sweep(Document):
    """The answer of a sweep or a search. A notebook shows its report."""

    @property
    def answer(self) -> str:
        return cast(str, self["answer"])

    @property
    def ranking(self) -> list[Json]:
        """Best first."""
        return cast("list[Json]", self["ranking"])

    @property
    def chosen(self) -> Json | None:
        """The entry of the ranking that `choose` takes."""
        return cast("Json | None", self["chosen"])

    @property
    def points(self) -> list[Json]:
        """Every run, each with its `result`."""
        return cast("list[Json]", self["points"])

    @property
    def evaluations(self) -> int:
        return len(self.points)

    def to_pandas(self) -> pandas.DataFrame:
        """The ranking, with a column for each swept or tuned path."""
        return data_frame([
            {"rank": line["rank"], **settings_of(line),
             **{name: value for name, value in line.items() if name not in
                ("design", "parameters", "tuned")}}
            for line in self.ranking])

    def rows_to_pandas(self) -> pandas.DataFrame:
        """Each row of each point. A point that could not finish has one, with its status."""
        return data_frame([
            {**settings_of(point), "status": point["status"], "value": point["value"], **row}
            for point in self.points for row in (point["result"] or {}).get("rows") or [{}]])

    def __repr__(self) -> str:
        return f"<Sweep of {self['name']!r} in {len(self.points)} points. {self.answer}>"

    def _repr_html_(self) -> str:
        return self.report()._repr_html_()
