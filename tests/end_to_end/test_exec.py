"""`exec` and the `program` workload: time, results and failures."""

import json
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock

from support import PROGRAM, ROOT, Case, command, ideal, output


def is_alive(process_id):
    try:
        return Path(f"/proc/{process_id}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class ExecCase(Case):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="fabricast-")
        cls.addClassCleanup(folder.cleanup)
        cls.binary = Path(folder.name) / "mishaps"
        output("cc", ROOT / "tests/programs/mishaps.c", "-o", cls.binary)

    def words(self, act, *flags, ranks=2):
        system = self.write("system.json", {"system": ideal(ranks)})
        return ["exec", system, *flags, "--", self.binary, act]

    def printed(self, act, *flags, ranks=2):
        return output(*self.words(act, *flags, ranks=ranks))


class Time(ExecCase):
    def test_clocks_and_sleeps_are_simulated(self):
        self.assertEqual(self.printed("clocks", "--compute", "none", ranks=1), "100.750 100.750 100.750\n")

    def test_a_wait_for_another_thread_lasts_until_its_deadline(self):
        self.assertEqual(self.printed("deadlines", "--compute", "none", ranks=1), "0.0160 0.0160 0\n")

    def test_compute_is_cpu_time_by_a_scale_or_nothing(self):
        self.assert_close(float(self.printed("burn", "--compute-scale", "3", ranks=1)), 0.3, 0.1)
        self.assertEqual(float(self.printed("burn", "--compute", "none", ranks=1)), 0)

    def test_short_bursts_count(self):
        for act in ("bursts", "watched-bursts"):
            self.assertGreater(float(self.printed(act, ranks=1)), 0.5)

    def test_measured_compute_comes_with_its_spread(self):
        self.assertRegex(command(*self.words("burn")).stderr, r"±\d+% of the simulated time")

    def test_polling_advances_time_and_hears_within_a_hundredth(self):
        self.assert_close(float(self.printed("poll", "--compute", "none")), 0.01, 0.012)

    def test_without_compute_a_run_repeats_exactly(self):
        saved = []
        for name in ("a.json", "b.json"):
            self.printed("sum", "--compute", "none", "--out", self.folder / name, ranks=7)
            saved.append((self.folder / name).read_bytes())
        self.assertEqual(*saved)


class Results(ExecCase):
    def test_the_summary_follows_on_standard_error_and_adds_up(self):
        files = {flag: self.folder / flag for flag in ("out", "timeline", "report")}
        flags = [word for flag, path in files.items() for word in (f"--{flag}", path)]
        done = command(*self.words("sum", "--compute", "none", *flags, ranks=8))
        self.assertEqual((done.returncode, done.stdout), (0, "28\n"))
        self.assertRegex(done.stderr, r"MPI_Allreduce .* \d+\.\d%\n")
        self.assertIn("Bottleneck", done.stderr)
        result = json.loads(files["out"].read_text())
        [row] = [row for row in result["rows"] if row["call"] == "MPI_Allreduce"]
        self.assertEqual(row["calls"], 8)
        self.assert_close(row["time_us"], 3 * 2.008, 0.01)  # Recursive doubling, two cables a round.
        self.assert_close(sum(row["time_us"] for row in result["rows"]), result["time_us"], 0.01)
        self.assertIn("MPI_Allreduce", files["timeline"].read_text())
        self.assertIn("MPI_Allreduce", files["report"].read_text())

    def test_512_ranks(self):
        self.assertEqual(self.printed("sum", ranks=512), f"{511 * 512 // 2}\n")

    def test_more_ranks_than_nodes_share_them(self):
        system = self.write("two.json", {"system": {"node": "cpu-server", "nodes": 2}})
        self.assertEqual(output("exec", system, "-n", 6, "--", self.binary, "sum"), "15\n")

    def test_where_processes_may_not_access_each_other(self):
        with mock.patch.dict(os.environ, FABRICAST_COPY_BY_SOCKET="1"):
            self.assertEqual(self.printed("sum", ranks=5), "10\n")

    def test_ranks_share_one_core_unless_they_have_threads(self):
        words = [*self.words("")[:-2], "grep", "Cpus_allowed_list", "/proc/self/status"]
        with mock.patch.dict(os.environ, OMP_NUM_THREADS="1"):
            self.assertRegex(output(*words), r"\A(\S+\t\d+\n)\1\Z")
        with mock.patch.dict(os.environ, OMP_NUM_THREADS="2"):
            self.assertIn(output(*words).splitlines(True)[0], Path("/proc/self/status").read_text())

    def test_a_window_that_is_never_freed_lasts_until_all_have_finalised(self):
        self.assertEqual(self.printed("open-window"), "42\n")

    def test_the_run_ends_with_its_ranks_though_their_children_live_on(self):
        self.assertEqual(self.printed("child"), "")

    def test_through_a_wrapper_script(self):
        words = self.words("sum", ranks=3)
        self.assertEqual(output(*words[:-2], "sh", "-c", f"{self.binary} sum; true"), "3\n")

    def test_a_scenario_runs_a_program_only_with_leave(self):
        workload = {"kind": "program", "command": [str(self.binary), "sum"], "compute": "none"}
        file = self.write("sweep.json", {"system": ideal(2), "workload": workload,
                                         "sweep": {"system.network.link.latency": ["5 us", "1 us"]}})
        self.assert_fails(command("run", file), 2, "workload.command", "--allow-programs")
        self.assertEqual(command("sweep", file).returncode, 2)
        output("check", file)
        points = json.loads(output("sweep", file, "--allow-programs", "--json"))["points"]
        slow, quick = (point["result"]["time_us"] for point in points)
        self.assert_close(slow / quick, 5, 0.05)


class Failures(ExecCase):
    def test_each_names_the_rank_and_the_call(self):
        for act, phrases in [("crash", ["rank 1 was killed by SIGSEGV after MPI_Barrier"]),
                             ("abort", ["rank 1 in MPI_Abort", "9"]),
                             ("exit", ["rank 1 exited without finalising", "MPI_Barrier"]),
                             ("fail", ["rank 1 exited with code 4 after MPI_Finalize"]),
                             ("wild", ["rank 1 in MPI_Send", "not its memory"]),
                             ("deadlock", ["deadlock", "rank 1 is in MPI_Recv", "tag 7"]),
                             ("poll-for-ever", ["deadlock", "rank 1 is in MPI_Test", "tag 5"])]:
            with self.subTest(act):
                self.assert_fails(command(*self.words(act, "--compute", "none")), 3, *phrases)

    def test_a_stopped_simulator_leaves_no_process(self):
        for stop in (signal.SIGINT, signal.SIGKILL):
            simulator = self.enterContext(subprocess.Popen(
                [PROGRAM, *map(str, self.words("hang", ranks=3))], text=True, stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,  # A shell's background job would ignore SIGINT.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)))
            self.addCleanup(simulator.kill)
            ranks = [int(simulator.stdout.readline()) for _ in range(3)]
            self.assertTrue(all(map(is_alive, ranks)))
            simulator.send_signal(stop)
            self.assertNotEqual(simulator.wait(30), 0)
            deadline = time.monotonic() + 30
            while any(map(is_alive, ranks)) and time.monotonic() < deadline:
                time.sleep(0.02)
            self.assertFalse(any(map(is_alive, ranks)))

    def test_programs_that_cannot_run_are_refused_before_the_start(self):
        system = self.write("system.json", {"system": ideal(2)})
        self.assert_fails(command("exec", system), 2, "name the program")
        self.assert_fails(command("exec", system, "--", "./absent"), 2, "no program")
        library = self.folder / "libmpi.so.20"
        subprocess.run(["cc", "-shared", "-xc", "-", "-o", library, f"-Wl,-soname,{library.name}"],
                       input=b"void MPI_Init(void) {}", check=True)
        subprocess.run(["cc", "-xc", "-", "-xnone", library, "-o", self.folder / "old"],
                       input=b"void MPI_Init(void); int main(void) { MPI_Init(); }", check=True)
        self.assert_fails(command("exec", system, "--", self.folder / "old"), 2, "Open MPI 2")
