"""A sweep ranks with flows, and confirms its best points with packets."""

import json
from xml.etree import ElementTree

from support import Case, command, output, run
from sweeps import sweep

LINK = "system.network.link"


def incast(**keys):
    """Flows prefer the faster link, but its switch drops most packets and waits for timeouts."""
    lossy = {"system.network.transport": {"extends": "roce", "flow_control": "none",
                                          "congestion_control": "none"},
             "system.network.switch": {"extends": "ideal", "port_buffer": "32 KiB"}}
    return {"system": {"node": "ideal", "nodes": 9, "network": {"topology": "star"}},
            "workload": {"kind": "flows", "pattern": "incast", "size": "256 KiB"},
            "designs": {"lossy": {LINK: "roce-400g", **lossy}, "lossless": {LINK: "ib-hdr"},
                        "slow": {LINK: "ib-edr"}}, **keys}


class Confirm(Case):
    def test_the_best_run_again_and_the_answer_says_that_the_order_changes(self):
        answer = sweep(incast(), "--confirm", 2)
        self.assertEqual([each["design"] for each in answer["ranking"]], ["lossy", "lossless", "slow"])
        lossy, lossless, slow = (each["with_packets"] for each in answer["ranking"])
        self.assertEqual([lossy["rank"], lossless["rank"], slow], [2, 1, None])
        alone = run(incast(), "--design", "lossy", "--set", "simulation.fidelity=packet")
        self.assertEqual(lossy["value"], alone["time_us"])
        self.assertEqual(answer["packet_points"][0]["result"]["packets"], alone["packets"])
        self.assertTrue(answer["order_changed"])
        self.assertIn("the order of the best 2 changes: lossless has", answer["answer"])
        self.assertEqual(answer["warnings"], [])
        self.assertRegex(output("sweep", "-", "--confirm", 2, stdin=incast()),
                         r"with packets +against flows +rank with packets")

    def test_an_order_that_holds_with_all_seeds(self):
        given = incast(sweep={"simulation.seed": [1, 2]})
        del given["designs"]["lossy"]
        answer = sweep(given, "--confirm", 9)
        self.assertFalse(answer["order_changed"])
        self.assertIn("the order of the best 2 holds", answer["answer"])
        self.assertEqual(len(answer["packet_points"]), 4)
        self.assertEqual(answer, sweep(given, "--confirm", 9, "--jobs", 1))

    def test_a_point_that_was_left_out_might_win(self):
        [warning] = sweep(incast(), "--confirm", 1)["warnings"]
        self.assertIn("lossless was not run with packets, and might win", warning)

    def test_a_folder_keeps_the_reruns(self):
        for best, summary in [(1, "Ran 4 points and reused 0"), (2, "Ran 1 point and reused 4")]:
            done = command("sweep", "-", "--confirm", best, "--out", self.folder / "out", stdin=incast())
            self.assertIn(summary, done.stderr)
        sweep(incast(), "--baseline", self.folder / "out")

    def test_expectations_hold_for_both_runs(self):
        junit = self.folder / "junit.xml"
        for expectation in ({"metric": "result.time_us", "max": "500 us"},
                            {"metric": "packets.dropped", "max": 0}):
            answer = sweep(incast(expect=[expectation]), "--confirm", 2, "--junit", junit, code=1)
            self.assertEqual([point["status"] for point in answer["points"] + answer["packet_points"]],
                             ["ok", "ok", "ok", "failed", "ok"])
            self.assertEqual([case.get("name") for case in ElementTree.parse(junit).iter("testcase")
                              if len(case)], ["lossy, with packets"])

    def test_a_sweep_of_packets_has_nothing_to_confirm_but_keeps_its_expectations(self):
        given = incast(simulation={"fidelity": "packet"},
                       expect=[{"metric": "packets.dropped", "max": 0}])
        answer = sweep(given, "--confirm", 1, code=1)
        self.assertIn("--confirm adds nothing", answer["warnings"][0])

    def test_a_point_that_packets_refuse_leaves_the_ranking(self):
        given = incast()
        given["designs"]["lossy"]["system.network.switch"]["port_buffer"] = "1 KiB"
        done = command("sweep", "-", "--confirm", 1, "--json", stdin=given)
        self.assertEqual(done.returncode, 2)
        self.assertIn("port_buffer", done.stderr)
        self.assertEqual(len(json.loads(done.stdout)["ranking"]), 3)

    def test_flags_that_do_not_go_with_it(self):
        for flags, remedy in [(["--shard", "1/2"], "--merge"),
                              (["--launcher", "slurm", "--out", self.folder], "without --launcher")]:
            path = self.write("incast.json", incast())
            self.assert_fails(command("sweep", path, "--confirm", 1, *flags), 2, "--confirm", remedy)
