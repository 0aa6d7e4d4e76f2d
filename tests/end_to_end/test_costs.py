"""Each algorithm against its textbook cost, on ideal nodes around one switch.

The formulas are those of Thakur, Rabenseifner and Gropp (IJHPCA 19(1), 2005) and, for the two
trees, of Sanders, Speck and Träff (Parallel Computing 35(12), 2009).
"""

from math import ceil, log2

from support import Case, collective, ideal, scenario, times

ALPHA = 2  # Microseconds: two cables.
BETA = 1e-3  # Microseconds a byte.
SEGMENT = 16_000
SEGMENTED_MPI = {"extends": "mpi", "segment": SEGMENT}


def measure(algorithm, operation, ranks, sizes, library="mpi", **simulation):
    workload = collective(operation, sizes, library, algorithm=algorithm)
    return times(scenario(ideal(ranks), workload, payload="none", **simulation))


def others(n):
    return (n - 1) / n


class Costs(Case):
    def check(self, algorithm, operations, formula, counts=(2, 7, 16)):
        """`formula` gives the time of n ranks and s bytes."""
        for operation in operations.split():
            for n in counts:
                library = "nccl" if n == counts[-1] else "mpi"
                sizes = [8 * n, 8_000_000 * n]
                with self.subTest(operation=operation, ranks=n):
                    for size, time in zip(sizes, measure(algorithm, operation, n, sizes, library)):
                        self.assert_close(time, formula(n, size))

    def test_ring(self):
        self.check("ring", "allreduce", lambda n, s: 2 * (n - 1) * (ALPHA + s / n * BETA))
        self.check("ring", "allgather reducescatter", lambda n, s: (n - 1) * (ALPHA + s / n * BETA))

    def test_folded_ring(self):
        [time] = measure("ring", "allreduce", 100, [4_000_000], "nccl", detail="folded")
        self.assert_close(time, 2 * 99 * (ALPHA + 40_000 * BETA))

    def test_pipelined_chain(self):
        counts = [1, 5, 100]
        sizes = [SEGMENT * count for count in counts]
        for operation, n, detail in [("broadcast", 2, "stepwise"), ("broadcast", 7, "stepwise"),
                                     ("broadcast", 7, "folded"), ("reduce", 7, "stepwise")]:
            measured = measure("ring", operation, n, sizes, SEGMENTED_MPI, detail=detail)
            for count, time in zip(counts, measured):
                self.assert_close(time, (n - 1) * ALPHA + (n - 2 + count) * SEGMENT * BETA)

    def test_binomial_tree(self):
        self.check("binomial", "broadcast reduce",
                   lambda n, s: log2(n) * (ALPHA + s * BETA), (2, 16))
        self.check("binomial", "allreduce", lambda n, s: 2 * log2(n) * (ALPHA + s * BETA), (2, 16))

    def test_double_binary_tree_has_the_latency_of_its_height(self):
        for n in (2, 8, 64):
            [time] = measure("tree", "allreduce", n, [0])
            self.assert_close(time, 2 * log2(n) * ALPHA, 0.01)

    def test_double_binary_tree_has_the_bandwidth_of_a_ring(self):
        # A single tree would take half as long again, or twice as long.
        size = 1000 * SEGMENT
        for operation, passes in [("allreduce", 2), ("broadcast", 1), ("reduce", 1)]:
            for n in (8, 13):
                [time] = measure("tree", operation, n, [size], SEGMENTED_MPI)
                fill = passes * (log2(n) + 1) * (ALPHA + 2 * passes * SEGMENT * BETA)
                with self.subTest(operation=operation, ranks=n):
                    self.assertGreaterEqual(time, passes * size * BETA)
                    self.assertLessEqual(time, passes * size * BETA + fill)

    def test_direct(self):
        self.check("direct", "alltoall allgather reducescatter",
                   lambda n, s: ALPHA + others(n) * s * BETA, (7, 16))
        self.check("direct", "allreduce", lambda n, s: 2 * (ALPHA + others(n) * s * BETA))
        self.check("direct", "broadcast reduce", lambda n, s: ALPHA + (n - 1) * s * BETA, (7,))
        self.check("direct", "sendrecv", lambda n, s: ALPHA + s * BETA, (2, 7))

    def test_pairwise(self):
        self.check("pairwise", "alltoall allgather reducescatter",
                   lambda n, s: (n - 1) * (ALPHA + s / n * BETA), (7, 16))
        self.check("pairwise", "allreduce", lambda n, s: 2 * (n - 1) * (ALPHA + s / n * BETA), (7,))

    def test_recursive_doubling(self):
        self.check("recursive-doubling", "allreduce",
                   lambda n, s: log2(n) * (ALPHA + s * BETA), (2, 16))
        self.check("recursive-doubling", "allgather",
                   lambda n, s: log2(n) * ALPHA + others(n) * s * BETA, (2, 16))

    def test_recursive_halving(self):
        self.check("recursive-halving", "reducescatter",
                   lambda n, s: log2(n) * ALPHA + others(n) * s * BETA, (2, 16))
        self.check("recursive-halving", "allreduce",
                   lambda n, s: 2 * (log2(n) * ALPHA + others(n) * s * BETA), (2, 16))

    def test_recursive_doubling_takes_two_more_rounds_beyond_a_power_of_two(self):
        [time] = measure("recursive-doubling", "allreduce", 15, [0])
        self.assert_close(time, (3 + 2) * ALPHA)

    def test_bruck(self):
        self.check("bruck", "allgather", lambda n, s: ceil(log2(n)) * ALPHA + others(n) * s * BETA)
        # A block moves once for each bit that is set in its distance.
        self.check("bruck", "alltoall", lambda n, s: ceil(log2(n)) * ALPHA +
                   sum(distance.bit_count() for distance in range(n)) * s / n * BETA)

    def test_dissemination_barrier(self):
        for n in (2, 9):
            [time] = measure("bruck", "barrier", n, [0])
            self.assert_close(time, ceil(log2(n)) * (ALPHA + BETA))
