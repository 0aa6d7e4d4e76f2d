"""Rows say how sure they are, sweeps say when to doubt them, and `validate` leaves a site out."""

import json

from support import ROOT, Case, collective, command, ideal, output, run, scenario

RECORD = json.loads((ROOT / "sim/study/measured/uncertainty.json").read_text())["uncertainty"]
FITS = json.loads((ROOT / "sim/study/measured/left_out_fits.json").read_text())
ONE_NODE = {"node": "dgx-h100"}
TWO_NODES = {"node": "dgx-h100", "nodes": 2}
TORUS = {**TWO_NODES, "network": {"topology": "torus", "dims": [4, 4]}}
ALLREDUCE = {"kind": "collective", "sizes": ["1 KiB", "64 MiB"]}


def uncertainties(work):
    return [row["uncertainty"] for row in run(work)["rows"]]


class Rows(Case):
    def test_each_row_has_that_of_its_kind(self):
        for system, workload, kinds in [
            (ONE_NODE, ALLREDUCE, ["small-one-node", "large-one-node"]),
            (TWO_NODES, ALLREDUCE, ["small-many-nodes", "large-many-nodes"]),
            (TWO_NODES, {**ALLREDUCE, "ranks": 8}, ["small-one-node", "large-one-node"]),
            (TWO_NODES, {**ALLREDUCE, "library": "mpi"}, ["mpi-collectives"] * 2),
            (TWO_NODES, {"kind": "p2p", "sizes": [8, "4 MiB"]},
             ["small-transfers", "large-transfers"]),
            (ONE_NODE, {"kind": "copy", "from": "cpu0", "to": "gpu0", "sizes": "1 GiB"},
             ["large-transfers"]),
            (ONE_NODE, {"kind": "gemm", "shapes": [[4096] * 3]}, ["gemm"]),
        ]:
            with self.subTest(workload):
                self.assertEqual(uncertainties(scenario(system, workload, payload="none")),
                                 [RECORD[kind] for kind in kinds])

    def test_it_is_null_where_nothing_was_measured(self):
        slowed = [{"at": "1 us", "device": "node1.nic0", "scale": 0.5}]
        for work, mechanism in [
            (scenario(ideal(4), collective("allreduce", 1024)), "ideal nodes"),
            (scenario(TORUS, ALLREDUCE), "a torus network"),
            ({**scenario(TWO_NODES, ALLREDUCE), "events": slowed}, "failing or slowed hardware"),
            ({"system": TWO_NODES, "workloads": {"a": ALLREDUCE, "b": ALLREDUCE}},
             "contention between workloads"),
        ]:
            with self.subTest(mechanism):
                result = run(work)
                self.assertEqual({row["uncertainty"] for row in result["rows"]}, {None})
                self.assertEqual(result["unmeasured"], [mechanism])

    def test_it_is_null_where_oversubscription_holds_the_run_up(self):
        for spines, ranks, unmeasured in ((8, 16, []), (2, 8, []), (2, 16, ["an oversubscribed network"])):
            network = {"topology": "leaf-spine", "hosts_per_leaf": 8, "spines": spines}
            result = run(scenario({**TWO_NODES, "network": network},
                                  collective("alltoall", "256 MiB", ranks=ranks), payload="none"))
            self.assertEqual(result["unmeasured"], unmeasured)
            self.assertEqual(result["rows"][0]["uncertainty"] is None, bool(unmeasured))

    def test_the_table_shows_it_and_an_expectation_can_test_it(self):
        work = {**scenario(ONE_NODE, ALLREDUCE), "expect": [{"metric": "uncertainty", "max": "1%"}]}
        self.assertEqual(command("check", "-", stdin=work).returncode, 0)
        done = command("run", "-", stdin=work)
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stdout, rf"64 MiB .* {RECORD['large-one-node']:.0%}\n")


class Sweeps(Case):
    @staticmethod
    def sweep(other, **keys):
        work = scenario(TWO_NODES, {**ALLREDUCE, "sizes": "1 GiB", "ranks_per_node": 1})
        return json.loads(output("sweep", "-", "--json", stdin={
            **work, "designs": {"base": {}, "other": other}, **keys}))

    def test_a_gap_within_the_uncertainty_is_too_close_to_call(self):
        for rank_by in ({"metric": "busbw_GBps"}, {}):
            found = self.sweep({"system.network.link": "roce-400g"}, rank_by=rank_by)
            self.assertTrue(found["too_close_to_call"])
            self.assertIn("too close to call", found["answer"])
            self.assertAlmostEqual(found["ranking"][0]["uncertainty"], RECORD["large-many-nodes"])

    def test_a_faster_link_alone_makes_the_order_certain(self):
        slower = {"extends": "ib-ndr", "bandwidth": "360 Gb/s"}
        for other, is_certain in [
            ({"system.network.link": slower}, True),
            ({"system.network.link": {**slower, "latency": "50 ns"}}, False),
            ({"system.network.link": slower, "workload.algorithm": "ring"}, False),
        ]:
            with self.subTest(other):
                found = self.sweep(other)
                self.assertEqual(found["too_close_to_call"], not is_certain)
                self.assertEqual("order is certain" in found["answer"], is_certain)

    def test_a_fourfold_gap_and_a_cost_are_not(self):
        for found in (self.sweep({"system.network.link": "ib-edr"}),
                      self.sweep({"system.network.link": "roce-400g"},
                                 rank_by={"metric": "system.cost_usd"})):
            self.assertFalse(found["too_close_to_call"])
            self.assertNotIn("too close", found["answer"])

    def test_only_a_winner_with_no_measurement_behind_it_is_named(self):
        for link, wins in (("ib-xdr", True), ("ib-fdr", False)):
            found = self.sweep({"system.network": {**TORUS["network"], "link": link}})
            self.assertEqual(found["ranking"][0]["design"] == "other", wins)
            self.assertEqual("a torus network" in found["answer"], wins)


class LeftOut(Case):
    FILE = ROOT / "scenarios/validation/h100x8-allreduce-aws.json"

    def series(self, *flags):
        return json.loads(output("validate", "--json", self.FILE, *flags))["scenarios"][0]

    def predictions(self, *flags):
        return [point["predicted"] for point in self.series(*flags)["points"]]

    def test_a_site_of_the_validation_set_gets_the_fit_that_left_it_out(self):
        figures = [f"--catalog={name}={value}" for name, value in FITS["AWS"]["figures"].items()]
        self.assertEqual(self.predictions(), self.predictions(*figures))
        self.assertNotEqual(self.predictions(), self.predictions("--as-shipped"))
        self.assertEqual([self.series()["fitted"], self.series("--as-shipped")["fitted"]],
                         [False, True])
        self.assertEqual(self.series()["points"][0]["uncertainty"],
                         FITS["AWS"]["uncertainty"]["small-one-node"])

    def test_any_other_site_gets_the_catalog_as_shipped(self):
        self.assertEqual(self.predictions("--set", "measured.site=Ours"),
                         self.predictions("--as-shipped"))

    def test_a_figure_that_no_part_states_is_refused(self):
        for change in ("nccl.no_such_key=1", "nccl=1", "h100-sxm.launch_cost"):
            self.assert_fails(command("validate", self.FILE, "--catalog", change), 2, "--catalog")


class LanguageModels(Case):
    def test_experts_are_less_certain_and_an_unmeasured_gpu_has_no_band(self):
        def result(model, node):
            return run({"system": {"node": node}, "workload": {"kind": "training", "model": model, "tp": 8}})
        dense, experts, amd = (result(*case) for case in (("llama3-8b", "dgx-h100"), ("mixtral", "dgx-h100"),
                                                          ("llama3-8b", "mi300x-8gpu")))
        self.assertLess(dense["rows"][0]["uncertainty"], experts["rows"][0]["uncertainty"])
        self.assertIsNone(amd["rows"][0]["uncertainty"])
        self.assertIn("language models on the GPU mi300x", amd["unmeasured"])
