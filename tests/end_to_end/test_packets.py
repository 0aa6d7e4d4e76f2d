"""The packet network, against closed forms, published behaviour and the flow network."""

import json
import random

from support import Case, collective, command, output, run, scenario, times

PAYLOAD, HEADER = 4096, 64
PACKET_US = (PAYLOAD + HEADER) / 12_500  # At 100 Gb/s.
LINK = {"family": "ethernet", "bandwidth": "100 Gb/s", "latency": "1 us", "max_payload": PAYLOAD,
        "header": HEADER}
PFC_ALONE = {"extends": "roce", "congestion_control": "none"}
HPCC = {"extends": "roce", "congestion_control": "hpcc"}
RCCC = {"extends": "uec", "congestion_control": "rccc"}
IB_CONTROL = {"extends": "infiniband", "congestion_control": "ib"}
DROPS = {"extends": "uec", "when_full": "drop"}
TRANSPORTS = ["infiniband", IB_CONTROL, "roce", PFC_ALONE, HPCC, "uec", RCCC, DROPS,
              {"extends": "roce", "recovery": "selective"}]


def fabric(hosts, transport, switch=(), link=(), node="ideal", **network):
    return {"node": node, "nodes": hosts,
            "network": {"topology": "star", "link": {**LINK, **dict(link)}, "transport": transport,
                        "switch": {"extends": "ideal", **dict(switch)}, **network}}


def two_tiers(hosts, transport, per_leaf, spines, **keys):
    return fabric(hosts, transport, topology="leaf-spine", hosts_per_leaf=per_leaf, spines=spines,
                  **keys)


def flows(*items):
    """Each item is a source, a destination, a number of packets and perhaps a start in us."""
    return {"kind": "flows",
            "flows": [{"from": source, "to": target, "size": packets * PAYLOAD,
                       "start": f"{sum(start)} us"} for source, target, packets, *start in items]}


def incast(senders, packets):
    return [(source, 0, packets) for source in range(1, senders + 1)]


def with_packets(system, workload, **simulation):
    return scenario(system, workload, fidelity="packet", **simulation)


def ends(result):
    return [row["end_us"] for row in result["rows"]]


class ClosedForms(Case):
    def test_a_lone_flow_is_serialised_once_and_one_packet_again_at_each_store(self):
        for transport in ("infiniband", "roce", "uec", RCCC):
            for forwarding, stores in (("cut-through", 0), ("store-and-forward", 3)):
                with self.subTest(f"{transport} {forwarding}"):
                    system = two_tiers(4, transport, 2, 1, switch={"forwarding": forwarding})
                    end, = ends(run(with_packets(system, flows((0, 3, 37)))))
                    self.assert_close(end, (37 + stores) * PACKET_US + 4, 1e-3)

    def test_an_incast_keeps_its_receiver_busy_and_only_lossy_fabrics_lose(self):
        for transport in ("infiniband", PFC_ALONE, "uec", RCCC, DROPS):
            with self.subTest(transport):
                result = run(with_packets(fabric(12, transport), flows(*incast(11, 700))))
                self.assertTrue(1 <= result["time_us"] / (11 * 700 * PACKET_US) < 1.04)
                counts = result["packets"]
                self.assertEqual(counts["sent"], 11 * 700 + counts["retransmitted"])
                self.assertEqual(counts["retransmitted"], counts["dropped"] + counts["trimmed"])
                is_lossless = transport in ("infiniband", PFC_ALONE)
                self.assertEqual(counts["retransmitted"] == 0, is_lossless)
                self.assertEqual(counts["pauses"] > 0, is_lossless)

    def test_a_queue_holds_what_came_faster_than_it_left(self):
        system = fabric(4, PFC_ALONE, switch={"buffer": "1 GiB"})
        result = run(with_packets(system, flows(*incast(3, 200))))
        self.assert_close(max(link["queue_max_bytes"] for link in result["links"]),
                          2 * 200 * (PAYLOAD + HEADER), 0.01)

    def test_senders_are_paused_for_the_time_that_the_others_have_the_link(self):
        system = fabric(5, PFC_ALONE, switch={"pfc_xoff": "60 KB", "pfc_xon": "50 KB"})
        result = run(with_packets(system, flows(*incast(4, 2000))))
        self.assert_close(max(link["paused_us"] for link in result["links"]),
                          0.75 * result["time_us"], 0.03)

    def test_few_credits_limit_a_long_cable_to_them_each_round_trip(self):
        system = fabric(2, "infiniband", switch={"port_buffer": 10 * (PAYLOAD + HEADER)},
                        link={"latency": "20 us"})
        self.assert_close(run(with_packets(system, flows((0, 1, 2000))))["time_us"], 200 * 40, 0.03)

    def test_pfc_without_headroom_drops(self):
        system = fabric(4, PFC_ALONE, switch={"pfc_xoff": "20 KB", "pfc_headroom": "5 KB"})
        self.assertGreater(run(with_packets(system, flows(*incast(3, 100))))["packets"]["dropped"], 0)


class PublishedBehaviour(Case):
    """Zhu et al. (SIGCOMM 2015) and Li et al. (SIGCOMM 2019), on smaller networks."""

    def test_pfc_shares_by_input_port_and_congestion_control_by_flow(self):
        # Three senders come in by one port of the last switch, and the fourth by its own.
        work = flows((3, 0, 30_000), (4, 0, 30_000), (5, 0, 30_000), (1, 0, 30_000))
        def lead(transport):
            system = two_tiers(6, transport, 3, 1, switch={"buffer": "32 MB"})
            *others, own = ends(run(with_packets(system, work)))
            return own / max(others)
        self.assert_close(lead(PFC_ALONE), 0.5, 0.02)
        self.assertGreater(lead("roce"), 0.8)
        self.assertGreater(lead(HPCC), 0.8)

    def victim(self, transport):
        """A flow that shares only the cables between switches with an incast of seven."""
        work = flows(*[(source, 0, 12_000) for source in (2, 3, 4, 5, 8, 9, 10)], (11, 1, 3000, 6000))
        result = run(with_packets(two_tiers(16, transport, 8, 1, switch={"buffer": "32 MB"}), work))
        return (ends(result)[-1] - 6000) / (3000 * PACKET_US), result

    def test_a_bystander_suffers_from_pauses_unless_the_senders_slow_down(self):
        slowdown, result = self.victim(PFC_ALONE)
        self.assertGreater(slowdown, 10)
        self.assertRegex(result["bottleneck"], r"Congestion began at leaf0:node0\b.*Pauses held up "
                                               r"1 flow that did not pass through it: node11\S* to node1\b")
        for transport in ("roce", HPCC, "uec"):
            with self.subTest(transport):
                self.assertLess(self.victim(transport)[0], 3)

    def test_a_lack_of_credits_spreads_too_and_infinibands_control_ends_it(self):
        slowdown, result = self.victim("infiniband")
        self.assertGreater(slowdown, 10)
        self.assertIn("A lack of credits held up 1 flow", result["bottleneck"])
        self.assertLess(self.victim(IB_CONTROL)[0], 3)

    def test_dcqcn_fills_the_link_and_shares_it_evenly(self):
        # With the paper's rate and thresholds, it measured over 39 Gb/s and at most 100 KB queued.
        switch = {"buffer": "12 MB", "ecn_min": "5 KB", "ecn_max": "200 KB", "ecn_probability": 0.01}
        for senders in (2, 7):
            system = fabric(senders + 1, "roce", switch=switch, link={"bandwidth": "40 Gb/s"})
            result = run(with_packets(system, flows(*incast(senders, 200_000))))
            self.assertGreater(senders * 200_000 * 2.5 * PACKET_US / result["time_us"], 39 / 40)
            self.assertGreater(min(ends(result)) / max(ends(result)), 0.9)

    def test_dcqcn_recovers_from_its_least_rate_between_two_packets(self):
        # A deep buffer goes on marking until rates are 1 Mb/s, at which one packet takes 33 ms.
        system = fabric(33, "roce", switch={"buffer": "60 MB"})
        result = run(with_packets(system, flows(*incast(32, 1000))))
        self.assertLess(result["time_us"], 2 * 32 * 1000 * PACKET_US)

    def test_hpcc_holds_the_link_under_95_percent_with_no_queue(self):
        def beside_elephants(transport):
            work = flows(*incast(4, 20_000), (5, 0, 1, 20_000))
            *elephants, mouse = ends(run(with_packets(fabric(6, transport, {"buffer": "32 MB"}), work)))
            return 4 * 20_000 * PACKET_US / max(elephants), mouse - 20_000
        load, mouse_us = beside_elephants(HPCC)
        self.assertTrue(0.9 < load < 0.95, load)
        self.assertLess(mouse_us, 2 + 5 * PACKET_US)
        self.assertGreater(beside_elephants("roce")[1], 5 * mouse_us)


class Routes(Case):
    def test_every_way_of_spreading_packets_beats_colliding_hashes(self):
        work = flows(*[(source, 8 + source, 1500) for source in range(8)])
        def time(routing):
            return ends(run(with_packets(two_tiers(16, "uec", 8, 8, routing=routing), work)))
        self.assertGreater(max(time("ecmp")), 1.9 * 1500 * PACKET_US)
        for routing in ("static", "spray", "reps", "adaptive"):
            with self.subTest(routing):
                self.assertLess(max(time(routing)), 1.1 * 1500 * PACKET_US)

    def test_reps_and_adaptive_routing_avoid_a_slow_cable(self):
        work = flows(*[(source, 4 + source, 4000) for source in range(3)])
        def time(routing):
            transport = {"extends": "uec", "ack_every": PAYLOAD}
            whole = with_packets(two_tiers(8, transport, 4, 4, routing=routing), work)
            whole["events"] = [{"at": "0 us", "link": "leaf0:spine0", "scale": 0.25}]
            return run(whole)["time_us"] / (4000 * PACKET_US)
        self.assertGreater(time("spray"), 2)
        self.assertLess(time("reps"), 1.05)
        self.assertLess(time("adaptive"), 1.15)

    def test_a_ring_with_one_lane_deadlocks_and_names_its_circle(self):
        work = flows(*[(source, (source + 3) % 7, 3000) for source in range(7)])
        def ring(transport):
            return with_packets(fabric(7, transport, topology="torus", dims=[7], routing="static"), work)
        done = command("run", "-", stdin=ring(PFC_ALONE))
        self.assert_fails(done, 3, "PFC deadlock", "virtual_lanes")
        self.assertEqual(done.stderr.split("first: ")[1].split(";")[0].count(":"), 7)
        self.assert_fails(command("run", "-", stdin=ring({"extends": "infiniband", "virtual_lanes": 1})),
                          3, "credit deadlock")
        self.assertGreaterEqual(run(ring("infiniband"))["time_us"], 3 * 3000 * PACKET_US)

    def test_another_traffic_class_is_not_paused(self):
        def time(traffic_class):
            workloads = {"incast": flows(*[(source, 0, 4000) for source in (2, 3, 4, 5, 8, 9, 10)]),
                         "other": {**flows((11, 1, 1000, 500)), "traffic_class": traffic_class}}
            result = run({"system": two_tiers(16, PFC_ALONE, 8, 1), "workloads": workloads,
                          "simulation": {"fidelity": "packet"}})
            return (result["rows"][-1]["end_us"] - 500) / (1000 * PACKET_US)
        self.assertGreater(time(0), 10)
        self.assertLess(time(1), 2)


class Hosts(Case):
    def test_collectives_on_an_idle_network_take_as_long_as_with_flows(self):
        for link in ("ib-ndr", "roce-400g"):
            for operation, algorithm in (("allreduce", "ring"), ("allreduce", "tree"),
                                         ("allgather", "ring"), ("broadcast", "ring")):
                with self.subTest(f"{operation} by {algorithm} on {link}"):
                    work = scenario({"node": "dgx-h100", "nodes": 3, "network": {"link": link}},
                                    collective(operation, [96, "300 KB", "768 KiB", "21 MB"], algorithm=algorithm),
                                    payload="none", detail="stepwise")
                    for packets, flow in zip(times(work, "--set", "simulation.fidelity=packet"),
                                             times(work), strict=True):
                        self.assert_close(packets, flow, 0.02)

    def test_short_messages_do_not_starve_a_stream_in_a_slow_nic(self):
        system = {"node": "apenet", "nodes": 2, "network": {"topology": "torus", "dims": [2], "link": "apelink"}}
        work = scenario(system, {"kind": "p2p", "test": "bandwidth", "memory": "gpu", "sizes": "700 KB"})
        result = run(work, "--set", "simulation.fidelity=packet")
        self.assert_close(result["time_us"], run(work)["time_us"], 0.02)
        self.assertEqual(result["packets"]["retransmitted"], 0)

    def test_hundreds_of_short_messages_share_a_node_as_flows_do(self):
        work = scenario({"node": "cpu-server", "nodes": 2, "network": {"link": "ib-hdr100"}},
                        collective("alltoall", ["32 KiB", "64 KiB", "128 KiB"], "mpi", ranks_per_node=32,
                                   algorithm="direct"), payload="none")
        for packets, flow in zip(times(work, "--set", "simulation.fidelity=packet"), times(work)):
            self.assert_close(packets, flow, 0.05)

    def test_a_slow_receiver_backs_up_into_the_fabric(self):
        network = {"topology": "leaf-spine", "hosts_per_leaf": 2, "spines": 1, "link": "ib-hdr"}
        workloads = {name: {"kind": "p2p", "ranks_per_node": 1, "from": source, "to": target,
                            "test": "bandwidth", "sizes": "2 MB"}
                     for name, source, target in (("slow", 2, 0), ("bystander", 3, 1))}
        whole = {"system": {"node": "cpu-server", "nodes": 4, "network": network}, "workloads": workloads,
                 "events": [{"at": "0 us", "link": "node0.nic0:node0.cpu0", "scale": 0.05}],
                 "simulation": {"payload": "none"}}
        flow, packets = (run(whole, "--set", f"simulation.fidelity={each}") for each in ("flow", "packet"))
        self.assert_close(packets["workloads"][0]["time_us"], flow["workloads"][0]["time_us"], 0.02)
        self.assertGreater(packets["workloads"][1]["time_us"], 5 * flow["workloads"][1]["time_us"])
        self.assertIn("Congestion began in node0.nic0", packets["bottleneck"])


class Faults(Case):
    def test_payloads_survive_loss_reordering_and_a_failure(self):
        draw = random.Random(18)
        for trial, transport in enumerate(3 * TRANSPORTS):
            routing = draw.choice(["static", "ecmp", "spray", "adaptive", "reps", "flowlet"])
            system = two_tiers(7, transport, 2, 3, routing=routing, link={"loss_rate": 0.01})
            work = collective(draw.choice(["allreduce", "alltoall"]), 28 * draw.randint(30_000, 60_000),
                              "mpi")
            whole = with_packets(system, work, payload="real", seed=trial)
            whole["events"] = [{"at": f"{draw.randint(5, 60)} us", "link": "leaf0:spine1", "state": "down"}]
            with self.subTest(f"{transport} {routing}"):
                result = run(whole)
                self.assertIs(result["rows"][0]["verified"], True)
                self.assertGreaterEqual(result["packets"]["retransmitted"], result["packets"]["dropped"])
                self.assertGreater(result["packets"]["dropped"], 0)

    def test_selective_repeat_sends_only_what_was_lost_and_go_back_n_more(self):
        def counts(recovery):
            system = fabric(2, {**PFC_ALONE, "recovery": recovery}, link={"loss_rate": 0.005})
            return run(with_packets(system, flows((0, 1, 40_000)), fast_forward=False))["packets"]
        selective, go_back = counts("selective"), counts("go-back-n")
        self.assertEqual(selective["retransmitted"], selective["dropped"])
        self.assert_close(selective["dropped"], 2 * 0.005 * 40_000, 0.15)
        # Each loss costs the packets of a round trip.
        self.assertGreater(go_back["retransmitted"], 0.8 * go_back["dropped"] * 4 / PACKET_US)

    def test_go_back_n_collapses_in_an_incast_without_flow_control_and_still_ends(self):
        transport = {**PFC_ALONE, "flow_control": "none"}
        counts = run(with_packets(fabric(8, transport), flows(*incast(7, 400))))["packets"]
        self.assertEqual(counts["sent"], 7 * 400 + counts["retransmitted"])
        self.assertGreater(counts["retransmitted"], 5 * 7 * 400)

    def test_small_windows_never_stall(self):
        for seed, transport in enumerate(4 * ["uec", DROPS]):
            result = run(with_packets(fabric(41, transport), flows(*incast(40, 60)), seed=seed))
            self.assertLess(result["time_us"], 1.2 * 40 * 60 * PACKET_US)

    def test_flows_say_that_they_ignore_loss(self):
        lossy = scenario(fabric(2, "roce", link={"loss_rate": 0.01}), flows((0, 1, 1)))
        self.assertIn('"loss_rate" had no effect', output("run", "-", stdin=lossy))

    def test_a_buffer_must_hold_a_packet(self):
        for key in ("buffer", "port_buffer"):
            self.assert_refused(with_packets(fabric(2, "uec", {key: "1 KB"}), flows((0, 1, 1))),
                                f'"{key}" holds no packet')

    def test_a_cut_that_leaves_no_route_ends_the_run(self):
        whole = with_packets(two_tiers(4, "roce", 2, 1), flows((0, 3, 1000)))
        whole["events"] = [{"at": "50 us", "link": "leaf0:spine0", "state": "down"}]
        self.assertEqual(command("run", "-", stdin=whole).returncode, 3)


class Shortcuts(Case):
    def test_skipping_steady_spells_changes_no_answer(self):
        work = flows((1, 0, 90_000), (2, 0, 50_000), (3, 4, 70_000, 3000))
        for transport in ("infiniband", "roce", HPCC, "uec", RCCC):
            with self.subTest(transport):
                skipped, whole = (run(with_packets(fabric(5, transport), work, fast_forward=skips))
                                  for skips in (True, False))
                for first, second in zip(ends(skipped), ends(whole), strict=True):
                    self.assert_close(first, second, 0.02)
                self.assert_close(skipped["packets"]["hops"], whole["packets"]["hops"], 0.02)

    def test_terabytes_at_steady_rates_take_the_time_of_their_packets(self):
        result = run(with_packets(fabric(3, "infiniband"), flows((1, 0, 10**9), (2, 0, 3 * 10**9))))
        for end, packets in zip(ends(result), (2e9, 4e9), strict=True):
            self.assert_close(end, packets * PACKET_US, 0.002)

    def test_a_timeline_shows_queues_and_changes_no_time(self):
        work = with_packets(fabric(6, "roce"), flows(*incast(5, 900)))
        path = self.folder / "timeline.json"
        result = json.loads(output("run", "-", "--json", "--timeline", path, stdin=work))
        self.assertEqual(ends(result), ends(run(work)))
        names = {event["name"] for event in json.loads(path.read_text())["traceEvents"]
                 if event["ph"] == "C"}
        for kind in ("queues", "pauses"):
            self.assertTrue(any(kind in name for name in names), names)
