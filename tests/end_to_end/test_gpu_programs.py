"""Programs that call CUDA, cuBLAS and NCCL under `exec`, and `fabricast cc`."""

import math
import os
import resource
import shutil
import subprocess
from unittest import mock, skipUnless

from compiled import CompiledCase
from support import ROOT, Case, collective, command, output, scenario, times

DGX = {"node": "dgx-h100", "nodes": 2}


class GpuCalls(CompiledCase):
    SOURCE = "tests/programs/gpu_checks.cpp"
    FLAGS = (f"-I{ROOT}", "-lcudart", "-lcublas", "-lnccl")

    def time(self, ranks, what, size):
        return max(map(float, self.lines(DGX, ranks, what, size)))

    def test_streams_collectives_and_products_give_the_right_values(self):
        for ranks in (1, 3, 16):
            with self.subTest(ranks=ranks):
                self.assertEqual(self.lines(DGX, ranks, "all"), ["ok of 8"] * ranks)

    def test_the_same_where_memory_goes_through_the_socket(self):
        with mock.patch.dict(os.environ, FABRICAST_COPY_BY_SOCKET="1"):
            self.assertEqual(self.lines(DGX, 3, "all"), ["ok of 8"] * 3)

    def test_a_rank_that_exits_first_finishes_its_streams(self):
        self.assertEqual(self.lines(DGX, 3, "leave"), ["3"] * 3)

    def test_nccl_takes_what_the_collective_workload_says(self):
        for operation in ("allreduce", "allgather", "sendrecv", "alltoall"):
            with self.subTest(operation):
                workload = collective(operation, 1 << 20, repeat=4)
                expected, = times(scenario(DGX, workload, payload="none"))
                self.assert_close(self.time(16, operation, 1 << 20), expected, 0.01)

    def test_the_roots_proxy_thread_paces_small_gathers_and_scatters(self):
        library = {"extends": "nccl", "peer_cost": "50 us"}
        for operation in ("gather", "scatter"):
            with self.subTest(operation):
                slow, = times(scenario(DGX, collective(operation, 1024, repeat=20, library=library)))
                self.assert_close(slow, 8 * 50, 0.02)
                expected, = times(scenario(DGX, collective(operation, 1024, repeat=4)))
                self.assert_close(self.time(16, operation, 1024), expected, 0.1)

    def test_the_calls_of_a_group_take_the_time_of_their_sum(self):
        self.assert_close(self.time(16, "buckets", 1 << 20), self.time(16, "allreduce", 1 << 20), 0.01)

    def test_a_product_takes_what_the_gemm_workload_says(self):
        gemm = {"kind": "gemm", "datatype": "fp32", "shapes": [[1024] * 3]}
        self.assert_close(self.time(1, "gemm", 1024), times(scenario(DGX, gemm, payload="none"))[0], 0.01)

    def test_a_copy_takes_what_the_copy_workload_says(self):
        copy = {"kind": "copy", "from": "cpu0", "to": "gpu0", "sizes": 1 << 25}
        self.assert_close(self.time(1, "copy", 1 << 25), times(scenario(DGX, copy, payload="none"))[0], 0.02)

    def test_a_kernel_is_bound_by_the_memory_of_its_gpu(self):
        words = self.words(DGX, 1, "kernel", 10**7)
        words[2:2] = ["--set", "system.node.devices.gpu.model.memory_bandwidth=100 GB/s"]
        self.assert_close(float(output(*words)), 1e10 / 100e9 * 1e6, 0.001)

    def test_misuse_names_the_call_and_the_cause(self):
        for act, *phrases in (
                ("host", "ncclAllReduce", "the send buffer is not memory that a GPU can address"),
                ("short", "the receive buffer needs 32 bytes"),
                ("alone", "deadlock", "its GPU waits in allreduce for rank 1"),
                ("ungrouped", "deadlock", "its GPU waits to send to rank 1"),
                ("leading", "cublasGemm", "lda is 1"),
                ("nested", "in body", "may not call CUDA"),
                ("crash", "killed by SIGABRT in body")):
            with self.subTest(act):
                self.assert_stops(DGX, act, *phrases)
        self.assert_stops({"node": "cpu-server", "nodes": 2}, "all", "its node has no GPU")


class SeveralGpus(CompiledCase):
    SOURCE = "tests/programs/several_gpus.cu"
    FLAGS = ("-ccbin", "g++", "-gencode=arch=compute_90,code=sm_90", "--extended-lambda",
             "-Xcompiler", "-std=c++17,-pthread", "-lnccl")

    def figures(self, *arguments):
        return [float(line) for line in self.lines(DGX, 1, *arguments)]

    def all_reduce(self, size, launch):
        workload = collective("allreduce", size, ranks=8, repeat=100, launch=launch)
        return times(scenario(DGX, workload, payload="none"))[0]

    def test_groups_averages_copies_and_graphs_give_the_right_values(self):
        for gpus in (3, 8):
            with self.subTest(gpus=gpus):
                self.assertEqual(self.lines(DGX, 1, "values", gpus), ["ok"])

    def test_the_same_under_a_limit_on_the_size_of_files(self):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        self.addCleanup(resource.setrlimit, resource.RLIMIT_FSIZE, before)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 30, before[1]))
        self.assertEqual(self.lines(DGX, 1, "values", 4), ["ok"])

    def test_the_zeros_of_large_buffers_take_no_memory(self):
        self.assertEqual(self.lines(DGX, 1, "large", 3), ["ok"])

    def test_one_thread_takes_what_the_collective_workload_says_of_it(self):
        for size in (8, 1 << 30):
            with self.subTest(size=size):
                self.assert_close(self.figures("allreduce", 8, size)[0], self.all_reduce(size, "single-thread"), 0.01)

    def test_a_graph_spares_the_thread_its_launches(self):
        alone = self.all_reduce(8, "process")
        self.assertLess(alone, 0.7 * self.all_reduce(8, "single-thread"))
        self.assert_close(self.figures("graph", 8, 8)[0], alone, 0.03)

    def test_the_small_calls_of_a_group_run_side_by_side_whatever_their_kinds(self):
        words = self.words(DGX, 1, "groups", 8)
        words[2:2] = ["--set", 'workload.nccl={"extends": "nccl", "call_cost": "0 ns"}',
                      "--set", "system.node.devices.gpu.model.launch_cost=0 ns"]
        one, *groups = map(float, output(*words).split())
        self.assertEqual(len(groups), 3)
        self.assertLess(max(groups), 1.2 * one)

    def test_a_copy_between_gpus_goes_through_the_host_without_peer_access(self):
        def copy(target):
            return times(scenario(DGX, {"kind": "copy", "from": "gpu0", "to": target, "sizes": 1 << 30}, payload="none"))[0]

        staged, direct = self.figures("peers", 2, 1 << 30)
        self.assert_close(direct, copy("gpu1"), 0.01)
        self.assertGreater(staged, 0.99 * copy("cpu0"))

    def test_device_zero_is_each_ranks_own_gpu_and_a_further_one_is_that_of_the_node(self):
        self.assertEqual(sorted(self.lines(DGX, 3, "which", 0)), ["0", "1", "2"])
        self.assertEqual(self.lines(DGX, 3, "which", 5), ["5"] * 3)

    def test_misuse_names_the_call_and_the_cause(self):
        for act, *phrases in (
                ("threads", "several GPUs from several threads"),
                ("ungrouped", "deadlock", "waits in allreduce for GPU 1 of rank 0"),
                ("sizes", "GPU 1 of rank 0 calls allreduce of 8 bytes", "rank 0 called allreduce of 4 bytes"),
                ("stream", "the stream is of another device"),
                ("init", "deadlock", "must ask in one group"),
                ("wait", "cudaStreamSynchronize", "is being captured"),
                ("default", "cudaMemset", "uses the default stream"),
                ("unjoined", "cudaStreamEndCapture", "has not waited for")):
            with self.subTest(act):
                self.assert_fails(command(*self.words(DGX, 1, act, 2)), 3, *phrases)
        self.assert_fails(command(*self.words(DGX, 2, "values", 2)), 3, "ncclCommInitAll", "shares its GPU")


class MpiOnGpuMemory(CompiledCase):
    SOURCE = "tests/programs/mpi_gpu_memory.c"
    FLAGS = ("-lcudart", "-lmpi")

    def test_messages_collectives_and_windows_give_the_right_values(self):
        for ranks in (1, 3, 16):
            with self.subTest(ranks=ranks):
                self.assertEqual(self.lines(DGX, ranks)[-1], "passed")

    def test_a_message_takes_what_the_p2p_workload_says_for_that_memory(self):
        taken = dict(line.split() for line in self.lines(DGX, 2)[:-1])
        expected = {}
        for memory in ("host", "gpu"):
            p2p = {"kind": "p2p", "test": "latency", "memory": memory, "from": 0, "to": 1, "sizes": "4 MiB"}
            expected[memory], = times(scenario(DGX, p2p))
            self.assert_close(float(taken[memory]), expected[memory], 0.02)
        self.assertLess(expected["gpu"], expected["host"] / 2)


def serial_losses(steps, samples=1024, inputs=16, hidden=64):
    """The example's training, sample by sample and in double precision."""
    state = 1

    def noise():
        nonlocal state
        state = (state * 1664525 + 1013904223) % 2**32
        return (state >> 8) / 2**23 - 1

    def dot(a, b):
        return sum(map(float.__mul__, a, b))

    xs = [[noise() for _ in range(inputs)] for _ in range(samples)]
    w1 = list(zip(*[[noise() / 4 for _ in range(hidden)] for _ in range(inputs)]))
    w2 = [noise() / 4 for _ in range(hidden)]
    features = list(zip(*xs))
    for _ in range(steps):
        hs = [[math.tanh(dot(row, x)) for row in w1] for x in xs]
        errors = [dot(w2, h) - math.sin(x[0] + 2 * x[1]) for h, x in zip(hs, xs)]
        yield dot(errors, errors) / samples
        step = 0.1 * 2 / samples
        for j, unit in enumerate(zip(*hs)):
            back = [w2[j] * error * (1 - h * h) for error, h in zip(errors, unit)]
            w1[j] = [w - step * dot(back, feature) for w, feature in zip(w1[j], features)]
            w2[j] -= step * dot(errors, unit)


class Training(CompiledCase):
    SOURCE = "scenarios/programs/train.c"
    FLAGS = ("-O1", "-lcudart", "-lcublas", "-lnccl", "-lmpi")

    def losses(self, ranks):
        return [float(line.split()[-1]) for line in self.lines(DGX, ranks) if "loss" in line]

    def test_sixteen_gpus_learn_what_a_serial_run_does(self):
        parallel, alone, serial = self.losses(16), self.losses(1), list(serial_losses(10))
        self.assertEqual(len(parallel), 5)
        self.assertLess(parallel[-1], parallel[0] / 3)
        for loss, expected in [*zip(parallel, alone), *zip(parallel, (serial[0], serial[9]))]:
            self.assert_close(loss, expected, 1e-5)

    def test_its_scenario_runs_and_has_the_streams_in_its_timeline(self):
        path = shutil.copy(ROOT / "scenarios/programs/train.json", self.binary.parent)
        output("run", path, "--allow-programs", "--timeline", self.folder / "timeline.json")
        timeline = (self.folder / "timeline.json").read_text()
        for name in ("CUDA stream 1", "tanh backward", "ncclAllReduce"):
            self.assertIn(name, timeline)


class Compiler(Case):
    def test_objects_of_both_languages_link(self):
        self.write("a.cu", '#include <cuda_runtime.h>\n#include <string>\n'
                   'extern "C" int f() { return cudaSetDevice(std::stoi("0")); }')
        self.write("b.c", "int f(void);\nint main(void) { return f(); }")
        output("cc", "-c", "a.cu", cwd=self.folder)
        output("cc", "b.c", "a.o", "-lcudart", cwd=self.folder)
        system = self.write("system.json", {"system": DGX})
        output("exec", system, "-n", 1, "--", self.folder / "a.out")

    def test_device_code_is_refused_with_the_remedy(self):
        done = command("cc", "-c", self.write("a.cu", "#include <cuda_runtime.h>\n__global__ void f() {}"), cwd=self.folder)
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("device code is not run", done.stderr)

    def assert_static_runtime_is_refused(self):
        done = command("exec", self.write("system.json", {"system": DGX}), "--", self.folder / "a.out")
        self.assert_fails(done, 2, "CUDA's runtime linked in statically", "fabricast cc")

    def test_a_stripped_program_with_the_text_of_cudas_runtime_is_refused(self):
        self.write("a.c", '#include <stdio.h>\nint main(void) {'
                   ' puts("CUDA driver version is insufficient for CUDA runtime version"); }')
        output("cc", "-s", "a.c", cwd=self.folder)
        self.assert_static_runtime_is_refused()

    @skipUnless(shutil.which("nvcc"), "it needs nvcc")
    def test_a_program_from_nvcc_is_refused(self):
        self.write("a.c", "#include <cuda_runtime.h>\nint main(void) { return cudaFree(0); }")
        subprocess.run(["nvcc", "a.c"], cwd=self.folder, check=True)
        self.assert_static_runtime_is_refused()

    def test_it_needs_words_and_a_compiler(self):
        self.assert_fails(command("cc"), 2, "name what to compile")
        self.assert_fails(command("cc", "a.c", "-ccbin"), 2, "-ccbin needs a value")
        with mock.patch.dict(os.environ, FABRICAST_CC=str(self.folder / "missing")):
            self.assert_fails(command("cc", "a.c"), 2, "cannot run", "FABRICAST_CC")
