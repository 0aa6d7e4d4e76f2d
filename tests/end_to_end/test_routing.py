"""What each routing makes of traffic whose best time is known. A cable carries 1 MB in 1,000 us."""

import json

from support import Case, ask, collective, ideal, run, scenario


def network(hosts, routing="adaptive", **keys):
    return ideal(hosts, latency="0 us", routing=routing, **keys)


def leaf_spine(leaves, width, routing="adaptive"):
    return network(leaves * width, routing, topology="leaf-spine", hosts_per_leaf=width,
                   spines=width)


def pattern(name, **keys):
    return {"kind": "flows", "pattern": name, "size": "1 MB", **keys}


def listed(*flows):
    return {"kind": "flows", "flows": [{"from": source, "to": target, "size": "1 MB",
                                        "start": f"{start} us"} for source, target, start in flows]}


def down(link, at=0, **keys):
    return {"at": f"{at} us", "link": link, "state": "down", **keys}


def ends(system, work, *events, **simulation):
    result = run({**scenario(system, work, **simulation), "events": list(events)})
    return [row["end_us"] for row in result["rows"]]


class Default(Case):
    def test_it_is_what_the_technology_runs(self):
        for link, wanted in [
                ("ib-fdr", "static"), ("ib-edr", "static"), ("ib-hdr100", "adaptive"),
                ("ib-hdr", "adaptive"), ("ib-xdr", "adaptive"), ("slingshot11", "adaptive"),
                ("roce-100g", "ecmp"), ("omni-path", "static"),
                ({"extends": "ib-ndr", "bandwidth": "100 Gb/s"}, "adaptive"),
                ({"family": "infiniband", "bandwidth": "200 Gb/s"}, "adaptive"),
                ({"extends": "roce-400g", "adaptive_routing": True}, "adaptive")]:
            system = {"node": "cpu-server", "nodes": 3, "network": {"link": link}}
            with self.subTest(link=link):
                self.assertEqual(run(scenario(system, pattern("shift")))["system"]["routing"],
                                 wanted)

    def test_a_lone_node_has_none(self):
        result = run(scenario({"node": "dgx-h100"}, collective("allreduce", "1 KiB")))
        self.assertIsNone(result["system"]["routing"])


class Spreading(Case):
    def assert_near_best(self, seen, best, margin=0.02):
        self.assertGreaterEqual(seen, best * (1 - 1e-6))
        self.assertLessEqual(seen, best * (1 + margin))

    def test_ecmp_collides_on_a_permutation_and_spreading_does_not(self):
        self.assertGreaterEqual(max(ends(leaf_spine(8, 8, "ecmp"), pattern("permutation"))), 1999)
        for routing in ("adaptive", "spray"):
            for fidelity in ("flow", "simgrid"):
                self.assert_close(max(ends(leaf_spine(8, 8, routing), pattern("permutation"),
                                           fidelity=fidelity)), 1000, 1e-4)

    def test_a_slow_cable_costs_only_the_capacity_that_it_lacks(self):
        work = pattern("shift", shift=11)
        for leaves in ([0], [1], [0, 1]):
            events = [{"at": "0 us", "link": f"leaf{leaf}:spine3", "scale": 0.3} for leaf in leaves]
            self.assert_near_best(max(ends(leaf_spine(2, 11), work, *events)), 11000 / 10.3)
            self.assert_close(max(ends(leaf_spine(2, 11, "spray"), work, *events)), 1000 / 0.3)

    def test_so_does_one_that_fails_midway_and_recovers(self):
        events = down("leaf0:spine2", 200), {"at": "550 us", "link": "leaf0:spine2", "state": "up"}
        self.assert_near_best(max(ends(leaf_spine(3, 7), pattern("shift", shift=7), *events)),
                              1000 + 350 / 7)

    def test_cables_that_fail_at_different_spines_each_cost_a_path(self):
        events = down("leaf0:spine0"), down("leaf1:spine1")
        self.assert_near_best(max(ends(leaf_spine(2, 9), pattern("shift", shift=9), *events)),
                              9000 / 7)

    def test_a_failure_stalls_traffic_until_routing_learns_of_it(self):
        event = down("leaf0:spine1", 100, reroute_after="5 ms")
        self.assertGreater(max(ends(leaf_spine(2, 4), pattern("shift", shift=4), event)), 5100)

    def test_a_running_flow_makes_room_for_one_that_has_no_choice(self):
        for target in (4, 5):
            first, second = ends(leaf_spine(3, 2), listed((2, target, 0), (0, 9 - target, 100)),
                                 down("leaf0:spine1"))
            self.assert_near_best(first, 1000)
            self.assert_near_best(second, 1100)

    def test_many_flows_into_one_host_take_no_more_room_than_one(self):
        incast = [(source, 8, 0) for source in range(4) for _ in range(10)]
        others = [(4 + host, 9 + host, 0) for host in range(3)]
        seen = ends(leaf_spine(3, 4), listed(*incast, *others), down("leaf0:spine1"))
        self.assert_near_best(max(seen[-3:]), 1000, 0.03)

    def test_a_flow_moves_once_its_short_companions_leave_it_the_whole_nic(self):
        work = listed((0, 4, 0))
        work["flows"] += [{"from": 0, "to": host, "size": "1 kB"} for host in (1, 2, 3)]
        slow = {"at": "0 us", "link": "leaf0:spine0", "scale": 0.25}
        self.assert_near_best(ends(leaf_spine(3, 4), work, slow)[0], 1003)
        # Among many other flows, which end much later, it moves a little later.
        work["flows"] += listed(*[(host, host + 4, 0) for host in range(8, 28)])["flows"]
        self.assert_near_best(ends(leaf_spine(8, 4), work, slow)[0], 1003, 0.06)

    def test_detours_use_the_global_cables_of_neighbouring_switches(self):
        system = network(48, topology="dragonfly", groups=3, switches_per_group=4,
                         hosts_per_switch=6, global_links=2)
        # Six flows leave a switch that has five cables to other switches.
        self.assert_near_best(max(ends(system, listed(*[(n, 24 + n, 0) for n in range(6)]))),
                              6000 / 5, 0.3)

    def test_a_reduction_in_switches_cannot_avoid_its_slow_switch(self):
        whole = scenario({"node": "dgx-h100", "nodes": 16, "network": {"radix": 16}},
                         collective("allreduce", "1 GiB", algorithm="sharp"), payload="none")
        slowed = run({**whole, "events": [{"device": "spine0", "scale": 0.01}]})
        # An eighth of the buffer crosses a cable of 0.5 GB/s.
        self.assertGreater(slowed["time_us"], 2**30 / 8 / 500)

    def test_detours_carry_a_dragonflys_worst_case(self):
        def last_end(routing):
            system = network(9 * 8, routing, topology="dragonfly", groups=9, switches_per_group=4,
                             hosts_per_switch=2, global_links=2)
            return max(ends(system, pattern("shift", shift=8)))

        # A group's eight hosts share one global cable. With detours, that cable carries one part,
        # and each of the group's seven others half a part, since a detour crosses two.
        self.assert_close(last_end("static"), 8000)
        self.assert_close(last_end("spray"), 8000)
        self.assert_near_best(last_end("adaptive"), 8000 / 4.5, 0.04)

    def test_detours_go_round_a_full_cable_of_a_hyperx(self):
        system = network(128, topology="hyperx", dims=[16], hosts_per_switch=8)
        self.assert_near_best(max(ends(system, pattern("shift", shift=8))), 1000, 0.1)

    def test_detours_do_not_spoil_uniform_traffic(self):
        pairs = [(a, b, 0) for a in range(72) for b in range(72) if a != b]
        system = network(72, topology="dragonfly", radix=7)
        self.assert_near_best(max(ends(system, listed(*pairs))), 71000)


class Reporting(Case):
    def test_the_bottleneck_names_collisions_only_where_other_cables_have_room(self):
        """Hosts 4 and 8 have the same static uplink of four, and hosts 4 and 9 have not."""
        system = leaf_spine(3, 4, "static")
        self.assertRegex(run(scenario(system, listed((0, 4, 0), (1, 8, 0))))["bottleneck"],
                         "collisions of static routes .* 100% busy at .* beside it are 25%")
        one_spine = network(12, "static", topology="leaf-spine", hosts_per_leaf=4, spines=1)
        for other, flows in ((system, [(0, 4, 0), (1, 9, 0)]), (system, [(0, 4, 0), (9, 4, 0)]),
                             (one_spine, [(0, 4, 0), (1, 8, 0)])):
            self.assertNotIn("collisions", run(scenario(other, listed(*flows)))["bottleneck"])

    def test_collisions_outweigh_the_thread_blocks_of_a_collective(self):
        def result(routing):
            fabric = {"topology": "leaf-spine", "link": "roce-400g", "hosts_per_leaf": 8, "spines": 8,
                      "routing": routing}
            return run(scenario({"node": "dgx-h100", "nodes": 4, "network": fabric},
                                collective("allreduce", "1 GiB"), payload="none"))
        hashed, spread = result("ecmp"), result("adaptive")
        self.assertGreater(hashed["time_us"], 1.1 * spread["time_us"])
        self.assertIn("ECMP collisions", hashed["bottleneck"])
        self.assertNotIn("collisions", spread["bottleneck"])

    def test_every_cable_of_a_group_reports_its_share(self):
        # Five leaves with ten uplinks each have three spines, of which the first gets four cables.
        result = run(scenario(network(47, topology="fat-tree", radix=20), listed((0, 46, 0))),
                     "--all-links")
        carried = {link["name"]: link["bytes"] for link in result["links"]}
        uplinks = [size for name, size in carried.items() if name.startswith("leaf0:spine")]
        self.assertEqual(uplinks, [100_000] * 10)

    def test_a_route_and_a_timeline_show_all_the_cables_that_act_as_one(self):
        whole = scenario(leaf_spine(2, 5), listed((0, 5, 0)))
        hops = ask("topo", whole, "--route", "node0", "node5")["route"]["hops"]
        self.assertEqual([hop["count"] for hop in hops], [1, 5, 5, 1])
        run(whole, "--timeline", self.folder / "trace.json")
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        loads = [value for event in events if event["name"] == "leaf0:spine4"
                 for value in event["args"].values()]
        self.assertEqual(loads, [20, 0])
