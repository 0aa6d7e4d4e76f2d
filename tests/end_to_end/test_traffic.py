"""Poisson traffic, HPCC's files, the slowdown of flows, and the note on heavy incast."""

import math
import random
import statistics

from support import Case, collective, command, ideal, output, rows, run, scenario
from sweeps import BANDWIDTH, FAST, sweep


def flows(system, **keys):
    return scenario(system, {"kind": "flows", **keys})


def poisson(system, **keys):
    return flows(system, pattern="poisson", **keys)


class Poisson(Case):
    def test_sizes_and_load_are_the_published_ones(self):
        # The means and one point each, from HPCC's traffic_gen.
        for name, mean, size, share, duration_s in [("web-search", 1.71e6, 80e3, 0.53, 40),
                                                    ("hadoop", 120e3, 1e3, 0.60, 12),
                                                    ("storage", 40.9e3, 8e3, 0.6921, 4)]:
            with self.subTest(name):
                found = rows(poisson(ideal(2), distribution=name, load="20%",
                                     duration=f"{duration_s} s"))
                sizes = [row["bytes"] for row in found]
                error = statistics.stdev(sizes) / math.sqrt(len(sizes)) / mean
                self.assert_close(statistics.fmean(sizes), mean, 3 * error)
                self.assert_close(len(sizes), 2 * 0.2 * 1e9 * duration_s / mean, 0.03)
                self.assert_close(sum(each <= size for each in sizes) / len(sizes), share, 0.03)

    def test_one_link_is_a_processor_sharing_queue(self):
        # In M/G/1-PS the mean slowdown is 1 / (1 - load), for every size and any distribution.
        sizes = str(self.write("sizes.txt", "100 0\n1000 60\n10000 90\n50000 100\n"))
        for load in (0.3, 0.6):
            fct = run(poisson(ideal(2, latency="0 us"), distribution=sizes, load=load,
                              duration="300 ms"))["fct"]
            self.assertEqual(list(fct["by_size"]), ["1KB", "10KB", "100KB"])
            for spread in (fct, *fct["by_size"].values()):
                self.assert_close(spread["slowdown_mean"], 1 / (1 - load), 0.05)

    def test_gaps_are_exponential(self):
        starts = [row["start_us"] for row in rows(
            poisson(ideal(2), distribution="storage", duration="1 s")) if row["from"] == 0]
        gaps = [later - earlier for earlier, later in zip(starts, starts[1:])]
        mean = statistics.fmean(gaps)
        self.assert_close(sum(gap > mean for gap in gaps) / len(gaps), 1 / math.e, 0.05)

    def test_ranks_that_share_a_nic_share_its_load_and_send_to_other_nodes(self):
        system = {"node": "cpu-server", "nodes": 3, "network": {"link": "roce-100g"}}
        found = rows(poisson(system, distribution="storage", ranks_per_node=2, load=0.4))
        self.assert_close(len(found), 3 * 0.4 * 12.5e9 * 0.01 / 40.9e3, 0.05)
        self.assertEqual({(row["from"], row["to"]) for row in found},
                         {(a, b) for a in range(6) for b in range(6) if a // 2 != b // 2})

    def test_seeds_and_workloads_draw_their_own_flows(self):
        given = poisson(ideal(2), distribution="storage", placement=["node0", "node1"])
        self.assertEqual(rows(given), rows(given))
        self.assertNotEqual(rows(given), rows(given, "--set", "simulation.seed=2"))
        both = run({"system": ideal(2), "workloads": dict.fromkeys("ab", given["workload"])})
        starts = [row["start_us"] for row in both["rows"]]
        self.assertEqual(len(set(starts)), len(starts))
        self.assertEqual(sum(each["fct"]["flows"] for each in both["workloads"]), len(starts))

    def test_bad_keys(self):
        for keys, *phrases in [({"load": 30}, "workload.load", '"30%"'),
                               ({"load": 0}, "workload.load"),
                               ({"duration": "1 ns"}, "no flow starts", "longer"),
                               ({"duration": "100000 s"}, "more than 10000000 flows"),
                               ({"distribution": "hadop"}, 'did you mean "hadoop"'),
                               ({"size": 9}, "no effect"),
                               ({"ranks": 1}, "two nodes")]:
            with self.subTest(keys):
                self.assert_refused(poisson(ideal(2), **keys), *phrases)


class DistributionFiles(Case):
    def given(self, text):
        return poisson(ideal(2), distribution=str(self.write("sizes.txt", text)), duration="1 ms")

    def test_forms_of_one_distribution(self):
        clean = rows(self.given("0 0\n4000 22.5\n8000 100\n"))
        for text in ["size,percent\r\n0,0\r\n4000,22.5\r\n8000,100", "0;0\n4000;22,5\n8000;100\n",
                     "# Sizes\n0\t0\n\n4e3  0.225\n8e3 1\n", "4000 22.5\n8000 100\n"]:
            with self.subTest(text):
                self.assertEqual(rows(self.given(text)), clean)

    def test_a_step_is_one_size(self):
        self.assertEqual({row["bytes"] for row in rows(self.given("4096 0\n4096 100\n"))}, {4096})

    def test_bad_files(self):
        for text, *phrases in [("", "no sizes"), ("0 0\n10 60\n", "last percentage is 60"),
                               ("0 0\n10 60\n20 40\n", "line 3", "falls"),
                               ("0 0\n10 60\n5 100\n", "line 3", "smaller"),
                               ("0 0\n10.000 100\n", "line 2", "thousands"),
                               ("size (KB),cdf\n0,0\n9,100\n", "line 1", "in bytes"),
                               ("6 1 0\n6 1 0.15\n", "line 1", "as in 10000 15")]:
            with self.subTest(text):
                self.assert_refused(self.given(text), "sizes.txt", *phrases)


class HpccFiles(Case):
    TWO = "2 \n1 2 3 100 1000 2.000001500\n3 1 3 100 5000 2.25\n"

    def given(self, text, **keys):
        return flows(ideal(4), file=str(self.write("flow.txt", text)), **keys)

    def flows_in(self, text, **keys):
        return [[row[field] for field in ("from", "to", "bytes", "start_us")]
                for row in rows(self.given(text, **keys))]

    def test_only_the_counted_flows_are_read(self):
        spare = self.TWO + "9 1 3 100 7 3\n\nFirst line: # of flows\n"
        for text in (self.TWO, spare, self.TWO.replace("\n", "\r\n").replace(" ", "\t")):
            self.assertEqual(self.flows_in(text), [[1, 2, 1000, 1.5], [3, 1, 5000, 250_000]])
        self.assertIn("counts 2 flows and lists 1 more", str(run(self.given(spare))["notes"]))

    def test_hosts_may_be_numbered_after_the_switches(self):
        self.assertEqual([flow[:2] for flow in self.flows_in(self.TWO, first_host=1)],
                         [[0, 1], [2, 0]])

    def test_a_table_under_a_year_is_still_a_table(self):
        self.assertEqual(self.flows_in("2024\nfrom,to,size\n0,1,9\n"), [[0, 1, 9, 0]])

    def test_bad_files(self):
        for text, *phrases in [("3" + self.TWO[1:], "after 2 of the 3"),
                               (self.TWO[3:], "line 1", "number of its flows"),
                               ("1\n0 4 3 100 9 2\n", "line 2", "no host 4", "first_host"),
                               ("1\n0 1 3 9 2\n", "line 2", "a flow needs"),
                               ("1\n0 1 3 100 9 2s\n", "line 2", '"2s"'), ("0\n", "no flows")]:
            with self.subTest(text):
                self.assert_refused(self.given(text), *phrases)


class Slowdown(Case):
    def test_it_is_the_time_over_the_time_on_an_idle_network(self):
        listed = [{"from": source, "to": target, "size": size}
                  for source, target, size in [(0, 2, "1 MB"), (1, 2, "3 MB"), (3, 0, 0)]]
        for repeat in (1, 3):
            found = rows(flows(ideal(4), flows=listed, repeat=repeat))
            for row, expected in zip(found, [2002 / 1002, 4002 / 3002, 1]):
                self.assert_close(row["fct_slowdown"], expected)

    def test_a_lone_flow_has_none_on_real_nodes(self):
        for target in (1, 9):
            given = flows({"node": "dgx-h100", "nodes": 2},
                          flows=[{"from": 0, "to": target, "size": 123457}])
            self.assertEqual(rows(given)[0]["fct_slowdown"], 1)

    def test_the_summary_is_that_of_the_rows(self):
        given = poisson(ideal(8), distribution="hadoop", load=0.6, duration="50 ms")
        result = run(given)
        small = sorted(row["fct_slowdown"] for row in result["rows"] if 1e3 < row["bytes"] <= 1e4)
        found = result["fct"]["by_size"]["10KB"]
        self.assertEqual([found["flows"], found["slowdown_p50"], found["slowdown_p99"]],
                         [len(small), statistics.median_low(small),
                          small[math.ceil(0.99 * len(small)) - 1]])
        self.assertRegex(output("run", "-", stdin=given), rf"1 KB to 10 KB +{len(small)} ")

    def test_expectations_and_rankings_use_it(self):
        given = poisson(ideal(4), distribution="storage", duration="50 ms")
        metric = "fct.by_size.10KB.slowdown_p99"
        for limit, code in [(1.01, 1), (100, 0)]:
            done = command("run", "-", stdin={**given, "expect": [{"metric": metric, "max": limit}]})
            self.assertEqual(done.returncode, code, done.stderr)
        answer = sweep({**given, "sweep": {"workload.load": [0.8, 0.1]},
                        "rank_by": {"metric": metric}})
        self.assertEqual(answer["ranking"][0]["parameters"], {"workload.load": 0.1})

    def test_any_of_several_workloads_may_be_the_one_with_flows(self):
        workloads = {"job": collective("allreduce", "1 KiB", "mpi"),
                     "traffic": {"kind": "flows", "pattern": "shift"}}
        result = run({"system": ideal(4), "workloads": workloads,
                      "expect": [{"metric": "workloads.1.fct.flows", "equals": 4}]})
        self.assertTrue(result["expectations"][0]["passed"])


class IncastNote(Case):
    def notes(self, given):
        return [note for note in run(given)["notes"] if note.startswith("Heavy incast")]

    def test_it_names_the_port_the_queue_and_the_remedy(self):
        [note] = self.notes(flows(ideal(11), pattern="incast", target=3, size="1 MB", repeat=2))
        # By the time that ten senders have each sent 1 MB, the receiver has taken 1 MB in all.
        for phrase in ("switch0:node3.", "about 9 MB", "--set simulation.fidelity=packet"):
            self.assertIn(phrase, note)

    def test_a_library_gets_it_too(self):
        system = {"node": "cpu-server", "nodes": 16}
        self.assertEqual(len(self.notes(scenario(
            system, collective("gather", "64 MiB", "mpi", algorithm="direct"), payload="none"))), 1)

    def test_other_traffic_gets_none(self):
        draw = random.Random(5)
        uneven = [{"from": a, "to": b, "size": draw.randrange(1 << 16, 1 << 22)}
                  for a in range(64) for b in range(64) if a != b]
        in_turn = [{"from": a, "to": 0, "size": "9 MB", "start": f"{10 * a} ms"} for a in range(1, 9)]
        thin = ideal(64, topology="leaf-spine", hosts_per_leaf=16, spines=2)
        for name, given in {
            "short": flows(ideal(11), pattern="incast", size="10 KB"),
            "two senders": flows(ideal(3), pattern="incast", size="1 GB"),
            "one sender": flows(ideal(2), pattern="incast", size="1 GB", count=16),
            "in turn": flows(ideal(9), flows=in_turn),
            "uneven all-to-all": flows(thin, flows=uneven),
            "all-to-all": scenario({"node": "dgx-h100", "nodes": 8}, collective("alltoall", "1 GiB"),
                                   payload="none", detail="stepwise"),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.notes(given), [])

    def test_a_sweep_suggests_confirming(self):
        answer = sweep({**flows(ideal(11), pattern="incast"),
                        "designs": {"slow": {}, "fast": {BANDWIDTH: FAST}}})
        [warning] = answer["warnings"]
        self.assertIn("incast at 2 points", warning)
        self.assertIn("--confirm", warning)
