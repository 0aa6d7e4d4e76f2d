"""The inference workload, against closed forms and the laws of queues."""

import json

from support import Case, output, rows, run, scenario
from test_training import carried

SMALL = {"family": "llama", "layers": 4, "hidden": 4096, "heads": 32, "kv_heads": 8, "ffn": 14336,
         "vocabulary": 32000}
EXPERTS = {**SMALL, "experts": 32, "top_k": 4, "ffn": 2048}
TOKEN_BYTES = 4 * 2 * 8 * 128 * 2  # Of SMALL's cache.
POOLS = {"prefill": {"tp": 8}, "decode": {"tp": 8}}


def serving(model=None, node="dgx-h100", nodes=1, **keys):
    lengths = {} if "arrivals" in keys else {"input_tokens": 1000, "output_tokens": 20}
    return scenario({"node": node, "nodes": nodes}, {"kind": "inference", "model": model or SMALL, **lengths, **keys})


def served(*arguments, **keys):
    return rows(serving(*arguments, **keys))[0]


class ClosedForms(Case):
    def test_a_lone_token_takes_a_little_longer_than_reading_the_weights(self):
        """An H200 reads 4.8 TB/s."""
        for datatype, size in (("bf16", 2), ("fp8", 1)):
            least = 70.55e9 * size / 2 / 4.8e6
            time = served("llama3-70b", "dgx-h200", ranks=2, tp=2, datatype=datatype, requests=1)["tpot_p50_us"]
            self.assertTrue(least < time < 2 * least, (least, time))

    def test_a_long_prompt_takes_a_little_longer_than_its_arithmetic(self):
        least = 2 * 6.98e9 * 8000 / 989e6
        time = served("llama3-8b", ranks=1, input_tokens=8000, requests=1)["ttft_p50_us"]
        self.assertTrue(least < time < 2.5 * least, (least, time))

    def test_littles_law(self):
        for row in rows(serving(ranks=1, concurrency=[1, 7, 40], requests=1400)):
            stay = (row["ttft_mean_us"] + 19 * row["tpot_mean_us"]) / 1e6
            self.assert_close(row["requests_per_s"] * stay, row["concurrency"], 0.02)
            self.assert_close(row["tokens_per_s"], 20 * row["requests_per_s"])

    def test_a_server_of_one_request_at_a_time_is_an_md1_queue(self):
        """Pollaczek and Khinchine: the mean wait is the service time × load / (2 (1 − load))."""
        keys = {"ranks": 1, "max_batch": 1, "input_tokens": 10}
        service = 1 / served(concurrency=4, requests=200, **keys)["requests_per_s"]
        row = served(rate=0.6 / service, requests=6000, **keys)
        wait = (row["ttft_mean_us"] - served(requests=1, **keys)["ttft_mean_us"]) / 1e6
        self.assert_close(wait, service * 0.6 / (2 * 0.4), 0.12)

    def test_the_parts_add_up_to_a_tokens_time(self):
        row = served(EXPERTS, nodes=2, tp=2, pp=2, ep=8, concurrency=30)
        kinds = [row[f"exposed_{kind}_us"] for kind in ("tp", "ep", "pp")]
        self.assertGreater(min(kinds), 0)
        self.assert_close(sum(kinds), row["exposed_communication_us"], 0.001)
        self.assert_close(sum(kinds) + row["compute_us"] + row["host_us"] + row["waiting_us"], row["tpot_mean_us"],
                          0.001)

    def test_tokens_a_dollar(self):
        result = run(serving(tp=8), "--set", "system.costs.ownership.years=2")
        row = result["rows"][0]
        self.assert_close(row["tokens_per_usd"] * result["system"]["ownership_usd"], row["tokens_per_s"] * 63115200)

    def test_speculation_gains_its_expected_tokens(self):
        """Leviathan et al., arXiv:2211.17192, equation 1."""
        never, often = (served(ranks=1, output_tokens=2000, speculation={"tokens": 3, "acceptance": chance})
                        for chance in (0, 0.7))
        self.assert_close(never["tpot_mean_us"] / often["tpot_mean_us"], (1 - 0.7**4) / (1 - 0.7), 0.03)

    def test_the_whole_cache_crosses_to_the_decode_pool(self):
        result = run(serving(nodes=2, input_tokens=32000, requests=3, **POOLS))
        self.assert_close(carried(result, "ib-ndr") / 2, 3 * 32000 * TOKEN_BYTES, 0.001)
        least = 32000 * TOKEN_BYTES / (8 * 50e3)
        self.assertTrue(least < result["rows"][0]["kv_transfer_us"] < 1.5 * least)

    def test_sglang_hides_the_transfer_of_all_chunks_but_the_last(self):
        """A prompt has four chunks, and each crosses eight links of 3 GB/s while the next is computed."""
        def result(**keys):
            work = serving("llama3-70b", nodes=2, input_tokens=32000, max_batch_tokens=8000, requests=1,
                           framework={"extends": "sglang", "transfer_efficiency": 1, **keys}, **POOLS)
            return run(work, "--set", 'system.network.link={"bandwidth": "3 GB/s", "latency": "1 us"}')
        cache = 32000 * 80 * 2 * 8 * 128 * 2
        early, late = result(), result(overlaps_transfer=False)
        self.assert_close(late["rows"][0]["ttft_p50_us"] - early["rows"][0]["ttft_p50_us"],
                          3 / 4 * cache / (8 * 3e3), 0.05)
        self.assert_close(carried(early, "custom") / 2, cache, 0.001)

    def test_a_latent_cache_has_576_numbers_a_layer(self):
        row = served("deepseek-v3", "dgx-b200", tp=8, datatype="fp8", input_tokens=6380, requests=1)
        self.assert_close(row["cache_bytes"], 6400 * 61 * 576 * 2, 0.01)


class Server(Case):
    def test_replicas_multiply_the_throughput(self):
        one, four = (served(ranks=dp, tp=1, concurrency=8 * dp) for dp in (1, 4))
        self.assert_close(four["tokens_per_s"], 4 * one["tokens_per_s"], 0.02)

    def test_each_replica_runs_at_the_speed_of_its_own_gpus(self):
        def times(*nodes, tp):
            system = {"groups": {f"part{number}": {"node": node, "nodes": 1} for number, node in enumerate(nodes)}}
            row, = rows({**serving(tp=tp, concurrency=16, requests=16), "system": system})
            return row["tpot_p50_us"], row["tpot_p99_us"]
        fast, slow = (times(node, node, tp=1)[0] for node in ("dgx-h100", "dgx-a100"))
        self.assertEqual(times("dgx-h100", "dgx-a100", tp=1), (fast, slow))
        self.assert_close(times("dgx-h100", "dgx-a100", tp=16)[0], times("dgx-a100", "dgx-h100", tp=16)[0], 0.02)

    def test_each_row_is_explained_as_if_it_ran_alone(self):
        result = run(serving(ranks=1, rate=[10, 1e5], requests=50))
        light, heavy = result["rows"]
        self.assertEqual([light["bottleneck"], heavy["bottleneck"]], ["compute", "load"])
        self.assertEqual(light["explanation"].replace(" at 10 requests a second", ""),
                         run(serving(ranks=1, rate=10, requests=50))["bottleneck"])
        self.assertEqual(result["bottleneck"], heavy["explanation"])

    def test_the_cache_limits_the_batch(self):
        row = served("llama3-8b", ranks=1, input_tokens=60000, output_tokens=400, concurrency=20, requests=20)
        room = (row["available_bytes"] - row["weight_bytes"]) // (60400 * 8 * TOKEN_BYTES)
        self.assertTrue(room - 3 < row["mean_batch"] <= room < 20, (room, row))
        self.assertLessEqual(row["memory_bytes"], row["available_bytes"])

    def test_a_spread_of_lengths_keeps_their_mean_and_breaks_up_groups(self):
        fixed, spread = (served(ranks=1, output_tokens=200, concurrency=16, requests=400, length_spread=share)
                         for share in (0, 0.5))
        self.assert_close(spread["tokens_per_s"] / spread["requests_per_s"], 200, 0.04)
        self.assertLess(spread["ttft_p50_us"], fixed["ttft_p50_us"])

    def test_a_cached_prefix_is_not_computed_again(self):
        cold, warm = (served("llama3-8b", ranks=1, input_tokens=4000, requests=1, prefix_hit_rate=share)
                      for share in (0, 0.5))
        self.assertTrue(0.5 < warm["ttft_p50_us"] / cold["ttft_p50_us"] < 0.7)
        self.assertEqual(warm["tpot_p50_us"], cold["tpot_p50_us"])

    def test_redundant_experts_even_out_the_load(self):
        bare, more = (served(EXPERTS, ep=8, expert_imbalance=3, input_tokens=4000, concurrency=8,
                             redundant_experts=count) for count in (0, 16))
        self.assertLess(more["ttft_p50_us"], 0.9 * bare["ttft_p50_us"])
        self.assertGreater(more["weight_bytes"], bare["weight_bytes"])

    def test_the_timeline_has_batches_and_requests(self):
        path = self.folder / "timeline.json"
        output("run", "-", "--timeline", path, stdin=serving(nodes=2, output_tokens=3, requests=2, **POOLS))
        names = [event["name"] for event in json.loads(path.read_text())["traceEvents"] if event["ph"] == "X"]
        for name, count in (("cache transfer", 2), ("decode", 2), ("decode 1 request", 4)):
            self.assertEqual(names.count(name), count, name)


class Fabric(Case):
    WIDE = {"ep": 16, "dispatch": "deepep", "concurrency": 1024, "requests": 1024, "input_tokens": 16}

    def test_nvlink_carries_tokens_quicker_than_infiniband(self):
        nodes, rack = served(EXPERTS, "dgx-b200", 2, **self.WIDE), served(EXPERTS, "gb200-nvl72", ranks=16, **self.WIDE)
        self.assertLess(rack["exposed_ep_us"], nodes["exposed_ep_us"] / 2)

    def test_a_slow_nic_delays_the_cache(self):
        case = serving(nodes=2, input_tokens=32000, requests=1, **POOLS)
        slow = rows({**case, "events": [{"at": "0 s", "device": "node1.nic0", "scale": 0.25}]})[0]
        self.assert_close(slow["kv_transfer_us"] / rows(case)[0]["kv_transfer_us"], 4, 0.2)

    def test_caches_compete_with_the_experts_traffic(self):
        """Caches leave while the next prompts visit their experts, within a node or across two."""
        within, across = (served({**EXPERTS, "kv_heads": 32}, nodes=4, prefill={"ranks": 16, "ep": ep},
                                 decode={"ranks": 16, "tp": 1}, input_tokens=8000, output_tokens=2, concurrency=64,
                                 requests=64)["kv_transfer_us"] for ep in (8, 16))
        self.assertGreater(across, 1.2 * within)

    def test_stepwise_agrees(self):
        for keys in ({"tp": 4}, {"ep": 4}, {"ep": 4, "dispatch": "deepep"}):
            with self.subTest(**keys):
                case = serving(EXPERTS, nodes=2, ranks=4, ranks_per_node=2, output_tokens=3, concurrency=4,
                               requests=4, **keys)
                self.assert_close(rows(case)[0]["time_us"],
                                  rows(case, "--set", "simulation.detail=stepwise")[0]["time_us"], 0.02)


class NoMadeUpLatency(Case):
    def test_a_model_that_does_not_fit(self):
        result = run(serving("llama3-405b", tp=8))
        self.assertEqual([result["rows"][0][key] for key in ("fits", "ttft_p50_us", "tokens_per_s", "uncertainty")],
                         [False, None, None, None])
        self.assertIn("does not fit", " ".join(result["notes"]))

    def test_a_rate_just_above_and_below_what_can_be_served(self):
        most = served(ranks=1, concurrency=2000, requests=8000)["requests_per_s"]
        result = run(serving(ranks=1, rate=[0.85 * most, 1.1 * most]))
        self.assertEqual([(row["keeps_up"], row["ttft_p50_us"] is None) for row in result["rows"]],
                         [(True, False), (False, True)])
        self.assertIn("cannot keep up", " ".join(result["notes"]))


class Input(Case):
    def arrivals(self, text):
        return serving(ranks=1, arrivals=str(self.write("arrivals.csv", text)))

    def test_the_forms_of_a_trace_agree(self):
        plain = rows(self.arrivals("arrival,input_tokens,output_tokens\n0 s,900,7\n2 ms,50,30\n1.5 s,3000,1\n"))
        self.assert_close(plain[0]["tokens_per_s"] * plain[0]["time_us"], 38e6)
        self.assertTrue(1.5e6 < plain[0]["time_us"] < 1.6e6)
        for text in ("\ufeffArrival (ms);Input tokens;Output tokens\r\n1500;3000;1\r\n0;900;7\r\n2;50;30\r\n\r\n",
                     "arrived_at,num_prefill_tokens,num_decode_tokens\n10,900,7\n10.002,50,30\n11.5,3000,1\n",
                     "TIMESTAMP,ContextTokens,GeneratedTokens\n2023-11-16 23:59:59.0,900,7\n"
                     "2023-11-16 23:59:59.002,50,30\n2023-11-17 00:00:00.5,3000,1\n"):
            with self.subTest(text[:12]):
                self.assert_close(rows(self.arrivals(text))[0]["ttft_mean_us"], plain[0]["ttft_mean_us"])

    def test_a_bad_trace_names_its_place(self):
        for text, *phrases in (("", "no request"), ("0 s,9,0\n", "output_tokens", "whole number"),
                               ("0 s,9,9\nsoon,9,9\n", "arrival", "soon"), ("0 s,9,9\n5,9,9\n", "unit")):
            with self.subTest(text):
                self.assert_refused(self.arrivals("arrival,input_tokens,output_tokens\n" + text), "arrivals.csv",
                                    *phrases)

    def test_refusals(self):
        for keys, *phrases in (({"rate": 1, "concurrency": 2}, "workload.rate", "only one"),
                               ({"rate": 0}, "workload.rate"), ({"tp": 3}, "workload.tp"),
                               ({"prefill": {"tp": 4}}, "workload.decode", "missing"),
                               (POOLS, "8 + 8 GPUs"), ({"ep": 2}, "no experts"),
                               ({"prefill": {"overlap": True}, "decode": {}}, "prefill.overlap", "no experts"),
                               ({"prefill": {}, "decode": {"max_batch_tokens": 9}}, "decode.max_batch_tokens"),
                               ({"framework": "megatron"}, "workload.framework"),
                               ({"output_tokens": None}, "workload.output_tokens", "missing")):
            with self.subTest(phrases[0]):
                self.assert_refused(serving(**keys), *phrases)
