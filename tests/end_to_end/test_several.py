"""Several workloads on one machine, and where and when each runs."""

import json

from support import Case, collective, command, ideal, output, run, scenario

# On `ideal` a message crosses two cables of 1 us, and a megabyte takes 1000 us.
LATENCY = 2
DGX = {"node": "dgx-h100", "nodes": 4}


def several(system, simulation=None, **workloads):
    return {"system": system, "workloads": workloads, "simulation": simulation or {}}


def flow(source=0, target=1, size="1 MB", **keys):
    return {"kind": "flows", "flows": [{"from": source, "to": target, "size": size}], **keys}


def ring(size="4 MB", **keys):
    return collective("allreduce", size, algorithm="ring", **keys)


def ring_time(ranks, megabytes):
    return 2 * (ranks - 1) * (LATENCY + 1000 * megabytes / ranks)


def by_name(result):
    return {each["name"]: each for each in result["workloads"]}


def nodes_of(system, simulation=None, **workloads):
    return [each["nodes"] for each in run(several(system, simulation, **workloads))["workloads"]]


class Slowdown(Case):
    def test_two_equal_flows_halve_each_other(self):
        result = run(several(ideal(2), a=flow(), b=flow()))
        self.assertEqual([row["workload"] for row in result["rows"]], ["a", "b"])
        for each in result["workloads"] + result["rows"]:
            self.assert_close(each["alone_us"], 1000 + LATENCY)
            self.assert_close(each["slowdown"], (2000 + LATENCY) / (1000 + LATENCY))
        self.assert_close(result["time_us"], 2000 + LATENCY)

    def test_two_equal_jobs_on_the_same_nodes(self):
        for library in ("nccl", "mpi"):
            result = run(several(ideal(4), a=ring(library=library), b=ring(library=library)))
            for row in result["rows"]:
                self.assert_close(row["alone_us"], ring_time(4, 4), 0.01)
                self.assert_close(row["slowdown"], 2, 0.01)
                self.assertIs(row["verified"], True)

    def test_jobs_on_their_own_nodes_are_not_slowed(self):
        result = run(several(ideal(8), a=ring(ranks=4), b=ring(ranks=4)))
        self.assertEqual([each["slowdown"] for each in result["workloads"]], [1, 1])

    def test_a_late_start_overlaps_by_half(self):
        jobs = by_name(run(several(ideal(2), a=flow(), b=flow(start="500 us"))))
        self.assertEqual(jobs["b"]["start_us"], 500)
        for job in jobs.values():
            self.assert_close(job["time_us"], 500 + 2 * 500 + LATENCY)
            self.assert_close(job["alone_us"], 1000 + LATENCY)

    def test_alone_is_a_run_on_the_same_seats(self):
        system = ideal(8, topology="leaf-spine", hosts_per_leaf=4, spines=1)
        job = collective("alltoall", "4 MB", ranks=4, placement="spread")
        second = run(several(system, first=job, second=job))["workloads"][1]
        self.assertEqual(second["nodes"], [1, 3, 5, 7])
        own = run(scenario(system, {**job, "placement": second["nodes"]}))
        self.assertEqual(second["alone_us"], own["time_us"])
        self.assert_close(second["slowdown"], 2, 0.01)

    def test_alone_meets_the_same_faults(self):
        slow = [{"at": "0 us", "link": "leaf0:spine0", "scale": 0.5}]
        system = ideal(2, topology="leaf-spine", hosts_per_leaf=1, spines=1)
        result = run({**several(system, a=flow(), b=flow()), "events": slow})
        self.assert_close(result["workloads"][0]["alone_us"], 2000 + 4)
        self.assert_close(result["workloads"][0]["time_us"], 4000 + 4)

    def test_jobs_that_share_gpus_in_opposite_orders_both_finish(self):
        node = {"node": "dgx-h100"}
        job = ring(["1 MiB", "256 MiB"], repeat=3)
        backwards = {**job, "placement": list(range(7, -1, -1)), "start": "1 us"}
        result = run(several(node, a=job, b=backwards))
        for each in result["workloads"]:
            self.assertTrue(1.2 < each["slowdown"] < 2.05, each)
        self.assertIs(result["rows"][0]["verified"], True)

    def test_products_on_one_gpu_take_turns(self):
        gemm = {"kind": "gemm", "shapes": [[8192, 8192, 8192]], "datatype": "bf16"}
        node = {"node": "dgx-h100"}
        apart = run(several(node, a=gemm, b=gemm))
        self.assertEqual([row["slowdown"] for row in apart["rows"]], [1, 1])
        together = run(several(node, a=gemm, b={**gemm, "device": "gpu0"}))
        self.assertEqual([row["slowdown"] for row in together["rows"]], [1, 2])


class Repeat(Case):
    def test_a_collective_row_has_the_mean(self):
        once = run(scenario(ideal(4), ring()))
        thrice = run(scenario(ideal(4), ring(repeat=3)))
        self.assert_close(thrice["time_us"], 3 * ring_time(4, 4), 0.01)
        for field in ("time_us", "busbw_GBps", "sent_bytes"):
            self.assert_close(thrice["rows"][0][field], once["rows"][0][field])
        self.assertIs(thrice["rows"][0]["verified"], True)

    def test_many_calls_fold_and_keep_their_time(self):
        once, often = (run(scenario(DGX, ring("64 MiB", repeat=count)))["rows"][0]
                       for count in (1, 100))
        self.assertEqual((once["detail"], often["detail"]), ("stepwise", "folded"))
        self.assert_close(often["time_us"], once["time_us"], 0.03)

    def test_flows_go_in_rounds(self):
        row = run(scenario(ideal(2), flow(repeat=5)))["rows"][0]
        self.assertEqual(row["start_us"], 0)
        self.assert_close(row["end_us"], 5 * (1000 + LATENCY))

    def test_a_neighbour_that_keeps_going(self):
        jobs = by_name(run(several(ideal(2, latency="0 us"), job=flow(size="10 MB"),
                                   noise=flow(repeat=30))))
        self.assert_close(jobs["job"]["slowdown"], 2)
        self.assert_close(jobs["noise"]["time_us"], 40_000)


class Placement(Case):
    def test_packed_takes_what_is_free_and_then_what_is_least_used(self):
        result = run(several(ideal(6), a=ring(ranks=4), b=ring(ranks=4), c=ring(ranks=3)))
        self.assertEqual([each["nodes"] for each in result["workloads"]],
                         [[0, 1, 2, 3], [0, 1, 4, 5], [2, 3, 4]])
        self.assertTrue(any('"b" shares' in note for note in result["notes"]))

    def test_halves_of_the_same_nodes(self):
        half = ring("1 KiB", ranks=8, ranks_per_node=4)
        result = run(several(DGX, a=half, b=half))
        self.assertEqual([each["nodes"] for each in result["workloads"]], [[0, 1], [0, 1]])
        self.assertFalse(any("shares" in note for note in result["notes"]))

    def test_nodes_without_gpus_are_taken_whole(self):
        job = ring("1 KiB", library="mpi", ranks=2)
        self.assertEqual(nodes_of({"node": "cpu-server", "nodes": 4}, a=job, b=job),
                         [[0, 1], [2, 3]])

    def test_spread(self):
        job = ring(ranks=4, placement="spread")
        self.assertEqual(nodes_of(ideal(16), a=job, b=job), [[0, 4, 8, 12], [1, 5, 9, 13]])
        self.assertEqual(nodes_of(DGX, a=job), [[0, 1, 2, 3]])

    def test_random_follows_the_seed_and_avoids_others(self):
        job = ring(ranks=8, placement="random")
        first, again, other = (nodes_of(ideal(16), {"seed": seed}, a=job, b=job)
                               for seed in (1, 1, 2))
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)
        self.assertEqual(sorted(first[0] + first[1]), list(range(16)))

    def test_lists_give_ranks_in_their_order(self):
        for listed in (["node2.gpu3", "node1"], [19, 8]):
            result = run(scenario(DGX, flow(placement=listed)))
            links = " ".join(link["name"] for link in result["links"])
            self.assertIn("node2.gpu3:", links)
            self.assertIn(":node1.gpu0", links)

    def test_a_group_by_name(self):
        system = {"groups": {"compute": {"node": "dgx-h100", "nodes": 2},
                             "storage": {"node": "cpu-server", "nodes": 2}},
                  "network": {"link": "ib-ndr"}}
        self.assertEqual(nodes_of(system, a=flow(placement=["storage"])), [[2, 3]])

    def test_ranks_may_alternate_between_nodes(self):
        for algorithm in ("auto", "ring", "tree", "direct"):
            job = collective("allreduce", "64 KiB", algorithm=algorithm, placement=[9, 0, 8, 3, 30])
            self.assertIs(run(scenario(DGX, job))["rows"][0]["verified"], True)

    def test_a_lone_workload_may_start_late(self):
        result = run(scenario(ideal(2), flow(start="1 ms")))
        self.assertEqual(result["rows"][0]["start_us"], 1000)
        self.assertNotIn("workloads", result)
        self.assertNotIn("workload", result["rows"][0])


class Output(Case):
    MIXED = several(
        DGX,
        train=collective("allreduce", "1 MiB", ranks=16),
        ping={"kind": "p2p", "sizes": "8 B", "ranks": 16},
        load={"kind": "copy", "from": "cpu0", "to": "gpu0", "sizes": "1 MiB"},
        product={"kind": "gemm", "shapes": [[64, 64, 64]]},
        program={"kind": "steps", "steps": [{"time": "5 us"}], "ranks": 2, "start": "1 ms"},
        noise=flow(0, 8))

    def test_rows_of_all_kinds_merge(self):
        table = run(self.MIXED)["rows"]
        self.assertEqual([row["workload"] for row in table], list(self.MIXED["workloads"]))
        self.assertEqual([row["m"] for row in table], [None, None, None, 64, None, None])
        self.assertEqual([row["verified"] for row in table], [True] * 4 + [None] * 2)
        for row in table:
            self.assertGreaterEqual(row["slowdown"], 1)

    def test_the_terminal_has_a_table_and_a_sentence_for_each(self):
        text = output("run", "-", stdin=self.MIXED)
        self.assertIn("program (2 GPUs, from 1.00 ms)", text)
        self.assertEqual(text.count("slowdown\n"), 6)
        pair = output("run", "-", stdin=several(ideal(2, latency="0 us"), a=flow(), b=flow()))
        self.assertIn('"a" took 2.00 ms, 2.00 times its 1.00 ms alone.', pair)

    def test_the_timeline_tells_ranks_apart(self):
        path = self.folder / "timeline.json"
        run(several(ideal(2), a=ring(), b=ring()), "--timeline", path)
        names = json.dumps(json.loads(path.read_text()))
        self.assertIn("a: rank 0", names)
        self.assertIn("b: rank 0", names)

    def test_bad_input(self):
        lone = {
            "placement": ('"spread"', flow(placement="listed")),
            "placement[1]": ("listed already", flow(placement=[3, "node0.gpu3"])),
            "placement[0]": ("no rank 32", flow(placement=[32])),
            "ranks": ("room for 8", flow(placement=["node1"], ranks=9)),
            "start": ("unit", flow(start=5)),
            "repeat": ("at least 1", flow(repeat=0)),
        }
        cases = [(several(DGX, job=job), "workloads.job." + key.split("[")[0], phrase)
                 for key, (phrase, job) in lone.items()]
        cases += [
            (several(DGX, job=ring(placement=["node0.cpu0"])), "cannot hold a rank"),
            (several(DGX, job=ring(placement=[])), "at least one"),
            (several(DGX), "workloads by name"),
            ({"system": DGX, "workloads": [flow()]}, "workloads by name"),
            ({"system": DGX, "workloads": flow()}, "workloads by name"),
            ({**several(DGX, a=flow()), "workload": flow()}, "given too"),
        ]
        for bad, *phrases in cases:
            with self.subTest(phrases):
                self.assert_refused(bad, *phrases)
                self.assertEqual(command("check", "-", stdin=bad).returncode, 2)
