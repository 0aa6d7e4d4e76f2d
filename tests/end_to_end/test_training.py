"""The training workload, against measured steps and closed forms."""

import json

from support import Case, ask, command, output, rows, run, scenario

SMALL = {"layers": 8, "hidden": 2048, "heads": 16, "sequence": 1024}
GIB = 2**30


def training(model=None, node="dgx-a100", nodes=1, **keys):
    return scenario({"node": node, "nodes": nodes},
                    {"kind": "training", "model": model or SMALL, **keys})


def step(*arguments, **keys):
    return rows(training(*arguments, **keys))[0]


def carried(result, technology):
    """Payload over all links of one technology. A transfer crosses two: up and down."""
    return sum(each["bytes"] for each in result["link_classes"] if each["technology"] == technology)


class Selene(Case):
    """Korthikanti et al., arXiv:2205.05198, table 5."""

    def check(self, shape, nodes, full_s, selective_s, **keys):
        for recompute, seconds in (("full", full_s), ("selective", selective_s)):
            with self.subTest(recompute):
                row = step({**shape, "sequence": 2048}, nodes=nodes, tp=8, recompute=recompute,
                           sequence_parallel=recompute == "selective", **keys)
                self.assert_close(row["step_us"], seconds * 1e6, 0.03)
                self.assertTrue(row["fits"])

    def test_22b(self):
        self.check({"layers": 48, "hidden": 6144, "heads": 64}, 1, 1.42, 1.10,
                   global_batch=4, microbatch=4)

    def test_175b(self):
        self.check({"layers": 96, "hidden": 12288, "heads": 96}, 8, 18.13, 13.75,
                   pp=8, interleave=3, global_batch=64)


class ClosedForms(Case):
    def test_flops_and_utilisation(self):
        """Narayanan et al., arXiv:2104.04473, equation 3, less its recomputation."""
        layers, h, s, batch, vocabulary = 8, 2048, 1024, 16, 51200
        flops = 72 * batch * s * layers * h * h * (1 + s / (6 * h) + vocabulary / (12 * layers * h))
        row = step(tp=2, global_batch=batch, recompute="full")
        self.assert_close(row["model_flops"], flops)
        self.assert_close(row["mfu"], flops / (row["step_us"] * 1e-6 * 8 * 312e12))
        self.assert_close(row["tokens_per_s"], batch * s / (row["step_us"] * 1e-6))

    def test_bytes_of_tensor_parallelism(self):
        """A ring all-reduce sends 2 (n - 1) buffers. A layer has four, and each end one."""
        buffer, microbatches = 2 * 1024 * 2048, 5
        for split_tokens, buffers in ((False, 4 * 8 + 2), (True, 5 * 8 + 2.5)):
            result = run(training(ranks=2, tp=2, global_batch=microbatches,
                                  sequence_parallel=split_tokens))
            self.assert_close(carried(result, "nvlink3") / 2,
                              microbatches * buffers * 2 * buffer, 0.001)

    def test_bytes_of_data_parallelism(self):
        """Gradients have four bytes and weights two."""
        weights, microbatches = 8 * 12 * 2048**2 + 51200 * 2048, 3
        for sharding, each in (("none", 2 * 4), ("optimizer", 4 + 2),
                               ("fsdp", microbatches * (4 + 2 + 2))):
            with self.subTest(sharding):
                result = run(training(nodes=2, ranks_per_node=1, dp=2, sharding=sharding,
                                      global_batch=2 * microbatches))
                self.assert_close(carried(result, "ib-hdr") / 2, each * weights, 0.001)

    def test_in_a_pipeline_fsdp_exchanges_once_a_step_and_keeps_its_weights_whole(self):
        """Each stage is one node, whose two GPUs are the replicas."""
        keys = {"nodes": 2, "ranks_per_node": 2, "pp": 2, "dp": 2, "global_batch": 12}
        weights = 8 * 12 * 2048**2 + 2 * 51200 * 2048
        result = run(training(sharding="fsdp", **keys))
        self.assert_close(carried(result, "nvlink3") / 2, (4 + 2) * weights, 0.001)
        self.assert_close(result["rows"][0]["weight_bytes"], 2 * weights / 2, 0.001)

    def test_bytes_of_the_pipeline(self):
        result = run(training({**SMALL, "family": "llama"}, nodes=2, tp=8, pp=2, interleave=2,
                              global_batch=4))
        self.assert_close(carried(result, "ib-hdr") / 2, 4 * 2 * 3 * (2 * 1024 * 2048))

    def test_bytes_to_the_experts(self):
        """Each of two GPUs sends half its tokens' copies, four times a layer."""
        def sent(microbatches):
            return carried(run(training({**SMALL, "experts": 4, "top_k": 2}, ranks=2, ep=2,
                                        global_batch=2 * microbatches)), "nvlink3") / 2
        self.assert_close(sent(2) - sent(1), 8 * 4 * 2 * (2 * 1024 * 2048), 0.001)

    def test_activation_memory(self):
        """Korthikanti et al., table 2: bytes of each layer, over s b h."""
        t, scores = 4, 5 * 16 * 1024 / 2048
        for keys, factor in (({}, 10 + 24 / t + scores / t),
                             ({"sequence_parallel": True}, (34 + scores) / t),
                             ({"sequence_parallel": True, "recompute": "selective"}, 34 / t),
                             ({"recompute": "full"}, 2)):
            one, two = (step({**SMALL, "layers": layers}, ranks=t, tp=t, global_batch=1, **keys)
                        for layers in (1, 2))
            self.assert_close(two["activation_bytes"] - one["activation_bytes"],
                              factor * 1024 * 2048)

    def test_the_memory_of_weights_and_their_state(self):
        for sharding, each in (("none", 18), ("optimizer", 6 + 12 / 8)):
            row = step(dp=8, sharding=sharding)
            self.assert_close(row["memory_bytes"] - row["activation_bytes"],
                              each * row["parameters"])

    def test_the_parts_add_up_to_the_step(self):
        row = step({**SMALL, "experts": 4}, nodes=2, tp=2, pp=2, ep=2, global_batch=8)
        kinds = [row[f"exposed_{kind}_us"] for kind in ("tp", "pp", "dp", "ep")]
        self.assertGreater(min(kinds), 0)
        self.assert_close(sum(kinds), row["exposed_communication_us"])
        self.assert_close(row["compute_us"] + row["bubble_us"] + sum(kinds) + row["waiting_us"], row["step_us"])


class Fabric(Case):
    CASES = ({"tp": 8, "pp": 2}, {"tp": 4}, {"tp": 4, "sharding": "fsdp"}, {"tp": 2, "pp": 8},
             {"tp": 16})

    def test_repeated_collectives_take_what_they_take_on_the_fabric(self):
        """An event that is yet to come sends every collective over the fabric. A closed form spreads
        a collective's load on the memory evenly, which a kernel beside it can just tell."""
        late = [{"at": "1000 s", "device": "node0.gpu0", "scale": 0.5}]
        for keys in self.CASES:
            with self.subTest(**keys):
                case = training(nodes=2, global_batch=8, **keys)
                quick, walked = run(case), run({**case, "events": late})
                self.assert_close(quick["time_us"], walked["time_us"], 2e-5)
                self.assert_close(carried(quick, "nvlink3"), carried(walked, "nvlink3"))

    def test_stepwise_agrees(self):
        model = {**SMALL, "layers": 2, "vocabulary": 1024}
        case = training(model, nodes=2, ranks_per_node=4, tp=2, pp=2, global_batch=4)
        quick, walked = rows(case)[0], rows(case, "--set", "simulation.detail=stepwise")[0]
        self.assert_close(quick["step_us"], walked["step_us"], 0.01)
        self.assert_close(quick["exposed_tp_us"], walked["exposed_tp_us"], 0.05)

    def test_stepwise_agrees_when_tensor_groups_cross_an_adaptive_dragonfly(self):
        case = training({**SMALL, "layers": 1, "vocabulary": 1024}, "dgx-h100", 6, tp=16, global_batch=3)
        case["system"]["network"] = {"topology": "dragonfly", "groups": 3, "routing": "adaptive"}
        quick, walked = rows(case)[0], rows(case, "--set", "simulation.detail=stepwise")[0]
        self.assert_close(quick["step_us"], walked["step_us"], 0.02)

    def test_a_copy_beside_a_step_takes_some_of_the_memorys_bandwidth(self):
        """The copy reads at most the 300 GB/s of the NVLinks, from a memory of 2039 GB/s."""
        job = training(placement=["node0.gpu0"], global_batch=2)
        copy = {"kind": "copy", "from": "gpu0", "to": "gpu1", "sizes": "64 GiB"}
        beside = rows({"system": job["system"], "workloads": {"job": job["workload"], "copy": copy}})[0]
        self.assertTrue(1.02 < beside["slowdown"] < 2039 / (2039 - 300), beside)

    def test_page_walkers_and_read_tags_slow_a_step_as_they_do_stepwise(self):
        case = training({**SMALL, "layers": 2, "vocabulary": 1024}, node="pcie-8gpu", tp=4)
        free = rows(case)[0]["step_us"]
        for limits in (["cpu.model.iommu=true", "cpu.model.iotlb_miss_latency=5 us"],
                       ["cpu.model.iommu=true", "gpu.model.tags=8"]):
            with self.subTest(limits):
                flags = [f"--set=system.node.devices.{limit}" for limit in limits]
                quick, walked = (rows(case, *flags, *more)[0]["step_us"]
                                 for more in ([], ["--set=simulation.detail=stepwise"]))
                self.assertGreater(quick, free)
                self.assert_close(quick, walked, 0.05)

    def test_gradients_hide_behind_the_backward_pass(self):
        hidden, bare = (step(nodes=2, tp=8, microbatch=16, global_batch=32, overlap=overlap)
                        for overlap in (True, False))
        self.assertLess(hidden["exposed_dp_us"], bare["exposed_dp_us"] / 2)
        self.assert_close(hidden["compute_us"], bare["compute_us"], 1e-4)

    def test_other_traffic_slows_the_step(self):
        job = training(nodes=2, tp=8, global_batch=2)
        noise = {"kind": "flows",
                 "flows": [{"from": "node0.gpu0", "to": "node1.gpu0", "size": "4 GiB"}] * 4}
        together = rows({"system": job["system"],
                         "workloads": {"job": job["workload"], "noise": noise}})[0]
        self.assert_close(together["alone_us"], rows(job)[0]["step_us"])
        self.assertGreater(together["slowdown"], 1.2)

    def test_jobs_on_one_gpu_take_turns(self):
        """The GPU is never idle, so the later job ends after the sum of their times alone."""
        place = {"placement": ["node0.gpu0"]}
        no_host = {"extends": "megatron", "launch_time": "0 us", "step_time": "0 us"}
        job = training(global_batch=4, framework=no_host, **place)
        product = {"kind": "gemm", "shapes": [[8192, 8192, 8192, 16]], "datatype": "bf16", **place}
        for other in (job["workload"], product):
            with self.subTest(other["kind"]):
                result = run({"system": job["system"],
                              "workloads": {"job": job["workload"], "other": other}})
                self.assert_close(result["time_us"],
                                  sum(each["alone_us"] for each in result["rows"]))

    def test_the_gpus_efficiencies_can_be_set(self):
        case = training(ranks=1, attention="flash")
        for key in ("elementwise_efficiency", "attention_efficiency"):
            slow = rows(case, f"--set=system.node.devices.gpu.model.{key}=0.1")[0]
            self.assertGreater(slow["compute_us"], 1.05 * rows(case)[0]["compute_us"])

    def test_the_timeline_shows_folded_tensor_traffic_on_nvlink_and_changes_no_time(self):
        path, case = self.folder / "timeline.json", training(tp=8, global_batch=2)
        self.assertEqual(rows(case, "--timeline", path), rows(case))
        loads = [value for event in json.loads(path.read_text())["traceEvents"]
                 if event["ph"] == "C" and "nvswitch" in event["name"] for value in event["args"].values()]
        self.assertGreater(max(loads, default=0), 0)

    def test_the_timeline_has_each_stage_in_1f1b_order(self):
        path = self.folder / "timeline.json"
        output("run", "-", "--timeline", path, stdin=training(ranks=2, pp=2, global_batch=3))
        trace = json.loads(path.read_text())
        orders = {}
        for event in trace["traceEvents"]:
            if event.get("name") in ("forward", "backward"):
                orders.setdefault(event["tid"], []).append((event["ts"], event["name"][0]))
        self.assertEqual({"".join(name for _, name in sorted(each)) for each in orders.values()},
                         {"ffbfbb", "fbfbfb"})


class Input(Case):
    def test_a_name_alone_runs_and_fits(self):
        result = run(training("llama3-8b", node="dgx-h100"))
        self.assertTrue(result["rows"][0]["fits"])
        self.assertIn("timing-only", " ".join(result["notes"]))

    def test_a_model_that_does_not_fit_gets_a_warning(self):
        result = run(training("llama3-70b", tp=8, global_batch=1))
        self.assertGreater(result["rows"][0]["memory_bytes"], 80 * GIB)
        self.assertIn("does not fit", " ".join(result["notes"]))

    def test_refusals(self):
        for keys, *phrases in (
                ({"model": "lama3-8b"}, "workload.model", 'did you mean "llama3-8b"'),
                ({"model": {"layers": 2}}, "workload.model.hidden", "missing"),
                ({"model": {**SMALL, "heads": 7}}, "workload.model.heads", "divisor"),
                ({"tp": 3}, "workload.tp", "8 GPUs"),
                ({"tp": 2, "dp": 2}, "workload.dp", "8 GPUs"),
                ({"nodes": 2, "pp": 16}, "workload.pp", "8 layers"),
                ({"pp": 2, "layers_per_stage": [3, 4]}, "workload.layers_per_stage", "8"),
                ({"pp": 8, "schedule": "dualpipe", "global_batch": 8}, "microbatches"),
                ({"datatype": "fp8"}, "workload.datatype", "no fp8"),
                ({"ep": 2}, "workload.ep", "no experts"),
                ({"dp": 8, "global_batch": 12}, "workload.global_batch", "12"),
                ({"pp": 4, "interleave": 2, "global_batch": 6}, "workload.interleave"),
                ({"global_batch": 2**28}, "workload.global_batch", "limit"),
                ({"library": "mpi"}, "workload.library", "NCCL"),
                ({"node": "cpu-server"}, "needs a GPU")):
            with self.subTest(phrases[0]):
                self.assert_refused(training(**keys), *phrases)


class Sweeps(Case):
    SPLITS = {**training(global_batch=8), "sweep": {"workload.tp": [2, 3], "workload.pp": [1, 8]}}

    def test_splits_that_cannot_work_are_listed_apart(self):
        sweep = ask("sweep", self.SPLITS)
        self.assertEqual([(point["parameters"], point["status"]) for point in sweep["points"]],
                         [({"workload.tp": 2, "workload.pp": 1}, "ok")])
        self.assertEqual([point["reason"].split(",")[0] for point in sweep["skipped"]],
                         [f"tp × pp is {product}" for product in (16, 3, 24)])
        self.assertIn("1 ok; 3 skipped", output("sweep", "-", stdin=self.SPLITS))
        self.assertIn("It skips workload.tp=3", output("check", "-", stdin=self.SPLITS))

    def test_a_sweep_of_nothing_else_is_bad_input(self):
        done = command("sweep", "-", "--set", "workload.tp=5", stdin=self.SPLITS)
        self.assert_fails(done, 2, "no point can work")

    def test_a_misspelling_still_stops_the_sweep(self):
        done = command("sweep", "-", "--set", "workload.recompute=ful", stdin=self.SPLITS)
        self.assert_fails(done, 2, "did you mean")

    def test_a_split_that_does_not_fit_is_no_rival_however_close_its_time(self):
        found = ask("sweep", {**training("llama3-8b", global_batch=8), "sweep": {"workload.tp": [1, 4]}})
        first, last = found["ranking"]
        self.assertEqual((first["fits"], last["fits"]), (True, False))
        self.assertLess(abs(last["value"] / first["value"] - 1), first["uncertainty"])
        self.assertFalse(found["too_close_to_call"])

    def test_memory_warns_unless_it_must_fit(self):
        case = {**training("llama3-8b", global_batch=8), "sweep": {"workload.tp": [1, 8]}}
        lenient = ask("sweep", case)
        self.assertIn("does not fit", " ".join(lenient["warnings"]))
        first, last = lenient["ranking"]
        self.assertEqual((last["parameters"], last["fits"], last["pareto"]), ({"workload.tp": 1}, False, False))
        self.assertLess(last["value"], first["value"])
        strict = ask("sweep", case, "--set", "workload.must_fit=true")
        self.assertEqual([point["parameters"] for point in strict["skipped"]], [{"workload.tp": 1}])

    def test_a_baseline_misses_a_point_that_is_now_skipped(self):
        case = {**training(global_batch=8), "sweep": {"workload.tp": [1, 2]}}
        output("sweep", "-", "--out", self.folder, stdin=case)
        done = command("sweep", "-", "--baseline", self.folder, "--set", "workload.global_batch=4",
                       stdin=case)
        self.assertEqual(done.returncode, 1)
        self.assertIn("workload.tp=1 is missing", done.stdout)
