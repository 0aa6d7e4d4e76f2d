"""The MPI library: its own test programs, against their checks and against real MPICH."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import PATIENCE_S, PROGRAM, ROOT, Case, collective, command, ideal, output, scenario, times

FAMILIES = ("messages", "collectives", "datatypes", "communicators", "neighbours", "windows", "files",
            "intercomm", "corners")


def tool(*words, cwd=None):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, encoding="utf-8",
                          timeout=PATIENCE_S, cwd=cwd).stdout


def symbols(library):
    listing = tool("nm", "--dynamic", "--defined-only", "--portability", library)
    return {line.split()[0] for line in listing.splitlines()}


@unittest.skipUnless(shutil.which("mpicc.mpich"), "needs the package mpich")
class Mpi(Case):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="fabricast-")
        cls.addClassCleanup(folder.cleanup)
        cls.binaries = Path(folder.name)
        for name in (*FAMILIES, "cases"):
            tool("mpicc.mpich", "-w", ROOT / f"tests/programs/mpi_{name}.c", "-o", cls.binaries / name)

    def words(self, system, ranks, name, *arguments):
        return ["exec", self.write("system.json", {"system": system}), "-n", ranks, "--compute", "none",
                "--", self.binaries / name, *arguments]

    def test_programs_pass_their_own_checks(self):
        shared_nodes = {**ideal(2), "node": "dgx-a100"}
        for name in FAMILIES:
            for system, ranks in ((ideal(2), 1), (ideal(3), 3), (ideal(7), 7), (shared_nodes, 8)):
                with self.subTest(name=name, ranks=ranks):
                    printed = output(*self.words(system, ranks, name), cwd=self.folder)
                    self.assertTrue(printed.endswith("passed\n"))

    def test_collectives_pass_their_checks_with_each_librarys_algorithms(self):
        for library in ("mpich", "openmpi", "openmpi-3"):
            path = self.write("scenario.json", {
                "system": {"node": "cpu-server", "nodes": 3},
                "workload": {"kind": "program", "library": library, "ranks_per_node": 3}})
            with self.subTest(library=library):
                printed = output("exec", path, "-n", 8, "--compute", "none", "--", self.binaries / "collectives")
                self.assertTrue(printed.endswith("passed\n"))

    def test_programs_print_what_they_do_under_mpich(self):
        for name in FAMILIES:
            with self.subTest(name=name):
                self.assertEqual(output(*self.words(ideal(2), 2, name), cwd=self.folder),
                                 tool("mpiexec.mpich", "-n", "2", self.binaries / name, cwd=self.folder))

    @unittest.skipUnless(shutil.which("mpicc.openmpi"), "needs the package libopenmpi-dev")
    def test_programs_for_open_mpi_print_the_same(self):
        for name in FAMILIES:
            with self.subTest(name=name):
                tool("mpicc.openmpi", "-w", ROOT / f"tests/programs/mpi_{name}.c", "-o", self.binaries / "open")
                self.assertEqual(*(output(*self.words(ideal(3), 3, binary), cwd=self.folder)
                                   for binary in ("open", name)))

    @unittest.skipUnless(shutil.which("mpicc.openmpi"), "needs the package libopenmpi-dev")
    def test_a_run_path_does_not_load_the_real_open_mpi(self):
        tool("mpicc.openmpi", "-w", ROOT / "tests/programs/mpi_cases.c", "-o", self.binaries / "open",
             f"-Wl,--disable-new-dtags,-rpath,{self.folder}")
        (self.folder / "libmpi.so.40").write_text("No loader could load this.")
        self.assertEqual(output(*self.words(ideal(2), 2, "open", "roomy")), "5 2 6 4\n")

    @unittest.skipUnless(shutil.which("mpif90.openmpi"), "needs the package libopenmpi-dev")
    def test_fortran_by_the_module_and_the_header_of_each_library(self):
        for compiler in ("mpif90.mpich", "mpif90.openmpi"):
            for flags in ([], ["-DHEADER", "-fallow-argument-mismatch"]):
                with self.subTest(compiler=compiler, flags=flags):
                    tool(compiler, "-w", *flags, ROOT / "tests/programs/mpi_fortran.F90", "-o", self.binaries / "f")
                    self.assertEqual(output(*self.words(ideal(4), 4, "f")).splitlines(),
                                     ["product 24", "message 2 3 5 1", f"attribute {2 ** 40}", f"[{'dark red':20}]"])

    def test_a_put_pays_to_issue_each_block_of_its_datatype(self):
        system = {"node": "cpu-server", "nodes": 2}
        few, many = (float(output(*self.words(system, 2, "cases", "strided", blocks))) for blocks in (200, 200_000))
        self.assert_close(many / few, 1000, 0.2)

    def test_an_allreduce_takes_as_long_as_in_the_collective_workload(self):
        [expected] = times(scenario(ideal(4), collective("allreduce", ["1 MiB"], "mpi")))
        for variant in ("float", "short", "user"):
            with self.subTest(variant=variant):
                taken = output(*self.words(ideal(4), 4, "cases", "allreduce", variant)).split()
                self.assert_close(max(map(float, taken)), expected, 1e-4)

    def test_a_block_may_be_shorter_than_its_room(self):
        for system in (ideal(2), {"node": "cpu-server", "nodes": 2}):
            self.assertEqual(output(*self.words(system, 2, "cases", "roomy")), "5 2 6 4\n")

    def test_files_take_the_time_of_the_drives_or_of_the_way_to_them(self):
        drive = {"kind": "nvme", "flash_bandwidth": "300 MB/s", "write_bandwidth": "100 MB/s"}
        server = {"extends": "storage-server", "devices": {"nvme": {"model": drive}}}
        groups = {"compute": {"node": "cpu-server", "nodes": 2}, "storage": {"node": server}}
        slow_link = {"bandwidth": "50 MB/s", "latency": "1 us"}
        # Two ranks share eight drives, and each has one NIC.
        for network, rates in (({}, (4 * 100e6, 4 * 300e6)), ({"link": slow_link}, (50e6, 50e6))):
            system = {"groups": groups, "network": {"topology": "star", **network}}
            taken = output(*self.words(system, 2, "cases", "file"), cwd=self.folder).split()
            for time, rate in zip(taken, rates, strict=True):
                self.assert_close(float(time), 2**24 / rate, 0.05)

    def test_files_pass_their_checks_on_drives(self):
        self.assertIn("passed", output(*self.words({"node": "nvme-4gpu"}, 3, "files"), cwd=self.folder))

    def test_the_result_says_that_files_took_no_time_without_drives(self):
        done = command(*self.words(ideal(2), 2, "files"), cwd=self.folder)
        self.assertIn("The machine has no drive", done.stderr)

    def test_errors_name_the_rank_the_call_and_the_cause(self):
        for act, message in (("port", "in MPI_Close_port: this call is not supported"),
                             ("peer", "in MPI_Send: its peer is 9, but must be from 0 to 1 (MPI_ERR_RANK)"),
                             ("abort", "in its reduction operation: it has aborted"),
                             ("counts", "in MPI_Gatherv: rank 1 sends 8 bytes to rank 0, which expects 4"),
                             ("range", "in MPI_Put: 4 bytes at offset 16 are outside rank 0's window")):
            with self.subTest(act=act):
                self.assert_fails(command(*self.words(ideal(2), 2, "cases", act)), 3, "rank ", message)

    def test_every_symbol_of_mpich_exists(self):
        real = tool("mpicc.mpich", "-print-file-name=libmpich.so.12").strip()
        self.assertEqual(symbols(real) - symbols(Path(PROGRAM).parent / "drop-in/libmpich.so.12"), set())
