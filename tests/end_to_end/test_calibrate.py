"""`calibrate` finds known parameters again, and what it prints can be pasted back."""

import json
import shlex

from support import Case, ask, command, ideal, output, rows

LATENCY, BANDWIDTH = "system.network.link.latency", "system.network.link.bandwidth"
UNITS = {"ns": 1e-3, "us": 1, "MB/s": 1e-3, "GB/s": 1}

# Two hops of 350 ns at 12.5 GB/s, in closed form.
WIRE = {"system": ideal(2), "workload": {"kind": "p2p", "library": "verbs"},
        "measured": {"metric": "time_us",
                     "points": [[8**power, 0.7 + 8**power / 12500] for power in range(1, 8)]}}
ALLREDUCE = {"system": {"node": "dgx-a100"},
             "workload": {"kind": "collective", "algorithm": "ring", "protocol": "LL",
                          "sizes": [1024, 16384, 65536]}}
PING = {"system": {"node": "cpu-server", "nodes": 2},
        "workload": {"kind": "p2p", "sizes": [8, 4096, "1 MiB"]}}


def amount(figure):
    """In microseconds or GB/s."""
    if not isinstance(figure, str):
        return figure
    number, unit = figure.split()
    return float(number) * UNITS[unit]


def merged(document, patch):
    """As RFC 7386 merges JSON."""
    if not isinstance(patch, dict):
        return patch
    document = document if isinstance(document, dict) else {}
    return {**document, **{key: merged(document.get(key), each) for key, each in patch.items()}}


def measured_with(scenario, *assignments):
    """The scenario, with the times of a machine that differs from it as its measurements."""
    found = rows(scenario, *(f"--set={each}" for each in assignments))
    points = [[row.get("bytes") or [row[key] for key in "mnk"], row["time_us"]] for row in found]
    return {**scenario, "measured": {"metric": "time_us", "points": points}}


def median_error(scenario, *flags):
    return ask("validate", scenario, *flags)["scenarios"][0]["median_error_percent"]


class Calibrate(Case):
    def assert_recovers(self, scenario, truth):
        found = ask("calibrate", scenario, "--fit", *truth)
        for each in found["parameters"]:
            self.assert_close(amount(each["after"]), amount(truth[each["path"]]), 0.01)
        before, after = (found[when]["median_error_percent"] for when in ("before", "after"))
        self.assertLess(after, 0.2)
        self.assertEqual(median_error(scenario), before)
        self.assertEqual(median_error(merged(scenario, found["patch"])), after)
        self.assertEqual(found["warnings"], [])
        return found

    def test_a_latency_and_a_bandwidth_in_closed_form(self):
        found = self.assert_recovers(WIRE, {LATENCY: "350 ns", BANDWIDTH: "12.5 GB/s"})
        self.assertEqual([each["before"] for each in found["parameters"]], ["1 us", "1 GB/s"])

    def test_an_outlier_does_not_sway_the_fit(self):
        points = [*WIRE["measured"]["points"], [100, 50.0]]
        self.assert_recovers(merged(WIRE, {"measured": {"points": points}}),
                             {LATENCY: "350 ns", BANDWIDTH: "12.5 GB/s"})

    def test_figures_that_the_scenario_does_not_spell_out(self):
        for scenario, path, value in [
            (ALLREDUCE, "system.node.devices.gpu.model.block_latency", "900 ns"),
            (ALLREDUCE, "system.node.links.nvlink.link.latency", "700 ns"),
            (ALLREDUCE, "workload.library.ll.step_waits", 2.5),
            (PING, LATENCY, "400 ns"),
            (PING, "system.network.switch.latency", "600 ns"),
            (PING, "system.node.devices.nic.model.latency", "900 ns"),
            (PING, "system.node.links.nic.link.latency", "500 ns"),
            (PING, "workload.library.send_overhead", "800 ns"),
        ]:
            with self.subTest(path):
                self.assert_recovers(measured_with(scenario, f"{path}={value}"), {path: value})

    def test_an_own_part_whose_figure_starts_hidden_behind_another(self):
        scenario = {"parts": {"my-gpu": {"extends": "a100-sxm", "launch_cost": "200 ns"}},
                    "system": {"node": {"devices": {"gpu": {"model": "my-gpu"}}}},
                    "workload": {"kind": "gemm", "shapes": [[8, 8, 8], [32, 32, 32]]}}
        path = "parts.my-gpu.launch_cost"
        self.assert_recovers(measured_with(scenario, f"{path}=9 us"), {path: "9 us"})

    def test_a_part_of_the_catalog_in_several_scenarios(self):
        truth = ("parts.ib-hdr.extends=ib-hdr", "parts.ib-hdr.efficiency=0.6")
        files = [self.write(f"{test}.json",
                            measured_with(merged(PING, {"workload": {"test": test}}), *truth))
                 for test in ("latency", "bandwidth")]
        found = ask("calibrate", *files, "--fit", "parts.ib-hdr.efficiency")
        self.assertEqual(found["patch"]["parts"]["ib-hdr"]["extends"], "ib-hdr")
        self.assert_close(found["patch"]["parts"]["ib-hdr"]["efficiency"], 0.6, 0.01)

    def test_the_printed_json_and_flags_give_the_same_and_repeat(self):
        words = ("calibrate", "-", "--fit", LATENCY, "--fit", BANDWIDTH)
        text = output(*words, stdin=WIRE)
        self.assertEqual(output(*words, stdin=WIRE), text)
        patch = json.loads(text[text.index("{"):text.rindex("}") + 1])
        flags = shlex.split(text[text.index("--set"):].replace("\\\n", ""))
        self.assertEqual(median_error(WIRE, *flags), median_error(merged(WIRE, patch)))
        self.assertLess(median_error(WIRE, *flags), 0.2)

    def test_a_bound_holds_and_is_reported(self):
        path = "system.network.link.efficiency"
        found = ask("calibrate", WIRE, "--set", f"{path}=0.5", "--fit", path)
        self.assertEqual(found["parameters"][0]["after"], 1)
        self.assertIn("end of its range", found["warnings"][0])

    def test_a_parameter_without_effect_is_left_alone(self):
        idle = "system.node.devices.nic.model.post_cost"
        done = command("calibrate", "-", "--json", "--fit", idle, stdin=measured_with(ALLREDUCE))
        self.assertEqual(done.returncode, 0)
        self.assertIn(f"{idle} has no effect", done.stderr)
        self.assertEqual(json.loads(done.stdout)["patch"], {})

    def test_bad_paths_are_refused(self):
        for paths, phrase in [
            (["system.network.link.latncy"], 'did you mean "latency"'),
            (["system.network.link"], "ends too early"),
            ([f"{LATENCY}.x"], "has no keys"),
            (["system.nodes"], "only quantities and real numbers"),
            (["system.network.link.header"], "starting value"),
            (["system.node.devices.gpu.model.latency"], 'no "gpu"'),
            (["parts.nothing.latency"], "unknown part"),
            ([""], "--fit"),
            ([LATENCY, LATENCY], "twice"),
        ]:
            with self.subTest(paths):
                self.assert_fails(command("calibrate", "-", "--fit", *paths, stdin=WIRE), 2, phrase)
        self.assert_fails(command("calibrate", "-", stdin=WIRE), 2, "--fit is missing")
        self.assert_fails(command("calibrate", "-", "--fit", LATENCY, stdin=PING), 2, "measured")
