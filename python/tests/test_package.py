"""The package against the program that FABRICAST names, on a machine whose times are known."""

import html
import json
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy
import pytest

import fabricast

BANDWIDTH = "system.network.link.bandwidth"
LATENCY = "system.network.link.latency"


def one_flow(**keys: Any) -> dict[str, Any]:
    """1 MB across two cables of 1 GB/s and 1 us, which takes 1,002 us."""
    link = {"bandwidth": "1 GB/s", "latency": "1 us"}
    return {"system": {"node": "ideal", "nodes": 2,
                       "network": {"topology": "star", "switch": "ideal", "link": link}},
            "workload": {"kind": "flows", "flows": [{"from": 0, "to": 1, "size": "1 MB"}]}, **keys}


def test_a_dict_and_a_file_give_the_same_rows(tmp_path: Path,
                                              monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    Path("-it's a file.json").write_text(json.dumps(one_flow()))
    result = fabricast.run(one_flow())
    assert result.passed
    assert result.rows[0]["end_us"] == pytest.approx(1002)
    assert fabricast.run("-it's a file.json").rows == result.rows
    assert fabricast.run(tmp_path / "-it's a file.json").rows == result.rows
    assert result.to_pandas()["end_us"].tolist() == [result.rows[0]["end_us"]]


def test_overrides_keep_their_types() -> None:
    result = fabricast.run(one_flow(), set={BANDWIDTH: "2 GB/s", "system.nodes": numpy.int64(3),
                                            "name": "12"})
    assert result.rows[0]["end_us"] == pytest.approx(502)
    assert (result.system["nodes"], result["name"]) == (3, "12")


@pytest.mark.parametrize("keywords, words", [
    ({"set": {"system.nodse": 2}}, 'did you mean "nodes"'),
    ({"set": {"system.nodes": float("nan")}}, "system.nodes"),
    ({"set": {"system.nodes": {1, 2}}}, "a set is not JSON"),
    ({"explian": True}, "--explian"),
])
def test_bad_input_is_an_input_error(keywords: dict[str, Any], words: str) -> None:
    with pytest.raises(fabricast.InputError, match=words):
        fabricast.run(one_flow(), **keywords)


def test_a_run_that_cannot_finish_is_a_simulation_error() -> None:
    with pytest.raises(fabricast.SimulationError, match="node0"):
        fabricast.run(one_flow(events=[{"at": "10 us", "link": "node0:switch0", "state": "down"}]))


def test_a_failed_expectation_warns_here_and_keeps_the_answer() -> None:
    scenario = one_flow(expect=[{"metric": "end_us", "max": 900}])
    for command in (fabricast.run, fabricast.sweep):
        with pytest.warns(fabricast.FailureWarning, match="found 1002") as caught:
            assert not command(scenario).passed
        assert caught[0].filename == __file__


def test_a_missing_program_is_named(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("FABRICAST", "/no/such/fabricast")
    with pytest.raises(fabricast.Error, match="/no/such/fabricast.*set FABRICAST"):
        fabricast.catalog()


def test_a_sweep_ranks_tunes_and_chooses(tmp_path: Path) -> None:
    found = fabricast.sweep(
        one_flow(sweep={BANDWIDTH: ["1 GB/s", "2 GB/s", "4 GB/s"]},
                 tune={LATENCY: ["5 us", "1 us"]}, choose={"within": "100%"}),
        jobs=2, csv=tmp_path / "rows.csv")
    frame = found.to_pandas()
    assert frame["value"].tolist() == pytest.approx([252, 502, 1002])
    assert frame[BANDWIDTH].tolist() == ["4 GB/s", "2 GB/s", "1 GB/s"]
    assert set(frame[LATENCY]) == {"1 us"}
    assert found.chosen == found.ranking[1]
    ends = sorted(found.rows_to_pandas()["end_us"])
    assert ends == pytest.approx([252, 260, 502, 510, 1002, 1010])
    assert len((tmp_path / "rows.csv").read_text().splitlines()) == 1 + 6


def test_a_search_keeps_to_its_budget() -> None:
    scenario = one_flow(sweep={"system.nodes": range(2, 50)})
    found = fabricast.search(scenario, evaluations=3, seed=7)
    assert (found.evaluations, found["search"]["seed"], found["search"]["points"]) == (3, 7, 48)


def test_the_report_is_of_the_scenario_as_it_ran_and_stays_in_its_frame(tmp_path: Path) -> None:
    (tmp_path / "flows.csv").write_text("from,to,size\n0,1,1 MB\n")
    path = tmp_path / "first.json"
    path.write_text(json.dumps(one_flow(workload={"kind": "flows", "file": "flows.csv"})))
    result = fabricast.run(path, set={"name": 'Mine "></iframe><b>'})
    path.unlink()
    for report in (result.report(), fabricast.sweep(one_flow(name="Mine")).report()):
        inline = re.fullmatch(r'<iframe [^<>]* srcdoc="([^"<>]*)"></iframe>', report._repr_html_())
        assert inline and html.unescape(inline[1]) == report.html
        assert "Mine" in report.html
        report.save(tmp_path / "page.html")
        assert (tmp_path / "page.html").read_text(encoding="utf-8") == report.html


def test_answers_can_be_pickled_as_a_pool_of_processes_does() -> None:
    for answer in (fabricast.run(one_flow(name="Mine")), fabricast.sweep(one_flow(name="Mine"))):
        copy = pickle.loads(pickle.dumps(answer))
        assert copy == answer and "name" in copy and "nonsense" not in copy
        assert "Mine" in copy.report().html


def test_a_tilde_is_the_home_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path)
    found = fabricast.sweep(one_flow(), out="~/out", csv=Path("~/rows.csv"), report="~/a.html")
    found.report().save("~/b.html")
    assert list(tmp_path.iterdir()) == [home]
    assert {file.name for file in home.iterdir()} == {"out", "rows.csv", "a.html", "b.html"}


def test_a_part_of_the_catalog_can_be_changed_and_used() -> None:
    assert "ib-ndr" in [each["name"] for each in fabricast.catalog("link")]
    assert {each["kind"] for each in fabricast.catalog("gpu")} == {"gpu"}
    link = {**fabricast.part("ib-ndr"), "latency": "1 ms"}
    result = fabricast.run(one_flow(parts={"far": link}), set={"system.network.link": "far"})
    assert result.rows[0]["end_us"] == pytest.approx(2000 + 1e6 / 50e3, rel=1e-3)
    with pytest.raises(fabricast.InputError, match="gpu"):
        fabricast.catalog("gpus")
    with pytest.raises(fabricast.InputError, match="ib-ndr"):
        fabricast.part("ib-ndrr")


def test_pip_installs_it_with_its_types_and_the_programs_version(tmp_path: Path) -> None:
    shutil.copytree(Path(__file__).parents[1], tmp_path / "source")
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--no-index",
                    "--no-build-isolation", "--target", tmp_path / "site", tmp_path / "source"],
                   check=True, capture_output=True)
    assert (tmp_path / "site/fabricast/py.typed").exists()
    script = """if True:
        import importlib.metadata, sys, fabricast
        print(fabricast.run(sys.argv[1])["fabricast"] == importlib.metadata.version("fabricast"),
              "pandas" in sys.modules)"""
    (tmp_path / "one.json").write_text(json.dumps(one_flow()))
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "one.json"],
                                      cwd=tmp_path / "site", text=True)
    assert printed.split() == ["True", "False"]
