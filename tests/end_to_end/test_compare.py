"""Scenarios and saved results side by side."""

import json

from support import Case, command, ideal, output
from sweeps import BANDWIDTH, FAST, end_us, four_points, statuses, two_flows


class Compare(Case):
    def setUp(self):
        super().setUp()
        self.slow = self.write("slow.json", two_flows(name="Slow"))
        self.fast = self.write("fast.json", two_flows(name="Fast", system=ideal(4, FAST)))

    def saved(self, scenario):
        path = scenario.with_suffix(".result")
        output("run", scenario, "--out", path)
        return path

    def compare(self, *words):
        return json.loads(output("compare", *words, "--json"))

    def test_rows_stand_side_by_side_with_their_change(self):
        text = output("compare", self.slow, self.fast)
        self.assertRegex(text, r"from 2, to 3, .* 2\.00 ms +1\.00 ms +-50\.0%")
        self.assertIn("Fast is best", text)

    def test_a_saved_result_stands_for_its_scenario(self):
        for files in ([self.slow, self.fast], [self.saved(self.slow), self.fast],
                      [self.saved(self.slow), self.saved(self.fast)]):
            ranking = self.compare(*files)["ranking"]
            self.assertEqual([entry["design"] for entry in ranking], ["Fast", "Slow"])
            self.assert_close(ranking[0]["value"], end_us(2e6, 2))
            self.assert_close(ranking[1]["value"], end_us(2e6, 1))

    def test_the_metric_and_overrides(self):
        answer = self.compare(self.slow, self.fast, "--metric", "end_us",
                              "--set", f"{BANDWIDTH}=4 GB/s")
        for point in answer["points"]:
            self.assert_close(point["value"], end_us(1.5e6, 4))
        self.assertIn("are level", answer["answer"])

    def test_equal_names_give_way_to_the_files(self):
        saved = self.saved(self.slow)
        self.assertEqual([point["design"] for point in self.compare(self.slow, saved)["points"]],
                         [str(self.slow), str(saved)])

    def test_different_work_and_sweeps_are_warned_of(self):
        other = four_points()
        other["workload"]["flows"].pop()
        warnings = " ".join(self.compare(self.slow, self.write("other.json", other))["warnings"])
        self.assertIn("different rows", warnings)
        self.assertIn("only its base scenario", warnings)

    def test_a_failed_expectation_exits_with_1(self):
        strict = self.write("strict.json", two_flows(expect=[{"metric": "end_us", "max": 1}]))
        done = command("compare", self.slow, strict, "--json")
        self.assertEqual(done.returncode, 1)
        self.assertEqual(statuses(json.loads(done.stdout)), ["ok", "failed"])

    def test_bad_input(self):
        self.assert_fails(command("compare", self.slow), 2, "two or more")
        self.assert_fails(command("compare", self.slow, self.fast, "--csv", self.fast), 2, "input")
        for content, phrase in [({"version": 1, "rows": [3]}, "rows"),
                                ({"version": 2, "rows": []}, "version 1 only"),
                                ({"points": []}, "whole sweep"), ({"system": 3}, "system")]:
            done = command("compare", self.slow, self.write("bad.json", content))
            self.assert_fails(done, 2, "bad.json", phrase)
