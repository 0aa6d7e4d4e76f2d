"""usage: ./dev bench [NAME...]

Runs the named benchmarks, or all. A number after a name sets its size, as in `chains 256`.
Inputs and outputs stay in build/bench. The exit code is 1 if an answer differs from the peer's.
"""

import json
import resource
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import traffic

BUILD = Path(__file__).resolve().parents[2] / "build"
PROGRAMS = BUILD / "tests" / "bench"
TOLERANCE = 0.001
OWN_RUNS = 5


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mib: float


@dataclass(frozen=True)
class Outcome:
    """Rows of a table, by column name. Benchmarks with the same columns share a table."""

    rows: list[dict[str, str]]
    agrees: bool = True


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: list[object], output: Path) -> Cost:
    """The cost of a whole process, whose standard output goes to a file."""
    # A direct child would inherit this interpreter's peak memory, so GNU time stands between.
    peak = output.with_suffix(".peak")
    words = [str(word) for word in ["time", "--format=%M", f"--output={peak}", *command]]
    with output.open("w") as file:
        start, cpu_start = time.perf_counter(), children_cpu_seconds()
        process = subprocess.run(words, stdout=file, stderr=subprocess.PIPE, text=True, check=False)
        seconds = time.perf_counter() - start
    if process.returncode != 0:
        sys.exit(f"{process.stderr}bench: {command[0]} exited with code {process.returncode}")
    return Cost(seconds, children_cpu_seconds() - cpu_start, int(peak.read_text()) / 1024)


def run_fabricast(folder: Path) -> tuple[Cost, list[float]]:
    result = folder / "result.json"
    command = [BUILD / "fabricast", "run", folder / "scenario.json", "--json"]
    cost = min(measure(command, result) for _ in range(OWN_RUNS))
    return cost, [row["end_us"] for row in json.loads(result.read_text())["rows"]]


def run_simgrid(folder: Path, hosts: int) -> tuple[Cost, list[float]]:
    result = folder / "simgrid.txt"
    shape = [hosts, traffic.HOSTS_PER_LEAF, traffic.SPINES, traffic.LINK_GBPS * 1e9]
    cost = measure([PROGRAMS / "simgrid_peer", folder / "flows.csv", *shape], result)
    return cost, [float(line) for line in result.read_text().split()]


def flows(pattern: traffic.Pattern, hosts: int) -> Outcome:
    """Whole process against whole process: our best run, and one of the slow peer."""
    folder = BUILD / "bench" / f"{pattern.__name__}-{hosts}"
    traffic.write(folder, pattern, hosts)
    ours, our_ends = run_fabricast(folder)
    peer, peer_ends = run_simgrid(folder, hosts)
    last = max(our_ends) / max(peer_ends) - 1
    mean = statistics.fmean(our_ends) / statistics.fmean(peer_ends) - 1
    row = {
        "traffic": f"{pattern.__name__} {hosts}",
        "flows": f"{len(our_ends):,}",
        "Fabricast": f"{ours.seconds:.3f} s",
        "SimGrid": f"{peer.seconds:.2f} s",
        "ratio": f"{peer.seconds / ours.seconds:.1f}x",
        "CPU": f"{ours.cpu_seconds:.3f} s",
        "CPU ratio": f"{peer.cpu_seconds / ours.cpu_seconds:.1f}x",
        "memory": f"{ours.peak_mib:.0f} MiB",
        "SimGrid's": f"{peer.peak_mib:.0f} MiB",
        "last finish": f"{last:+.5%}",
        "mean finish": f"{mean:+.5%}",
    }
    agrees = len(our_ends) == len(peer_ends) and max(abs(last), abs(mean)) <= TOLERANCE
    return Outcome([row], agrees)


def reductions(mebibytes: int) -> Outcome:
    """Each reduction as a share of memcpy's bandwidth, and the speed of making its test data."""
    command = [str(PROGRAMS / "kernel_rates"), str(mebibytes << 20)]
    rates: dict[str, dict[str, float]] = defaultdict(dict)
    for line in subprocess.check_output(command, text=True).splitlines():
        datatype, kernel, rate = line.split()
        rates[datatype][kernel] = float(rate)

    def cell(kernel: str, rate: float) -> str:
        if kernel in ("sum", "product", "min", "max"):
            return f"{rate / rates['bytes']['memcpy']:.0%}"
        return f"{rate / 1e9:.1f} GB/s"

    rows = [
        {f"{mebibytes} MiB of": datatype} | {name: cell(name, rate) for name, rate in row.items()}
        for datatype, row in rates.items()
    ]
    return Outcome(rows)


def sweep(points: int) -> Outcome:
    """A sweep over seeds with one job and with two, which need two idle cores."""
    folder = BUILD / "bench" / f"sweep-{points}"
    traffic.write(folder, traffic.chains, 256)
    axis = {"simulation.seed": {"from": 1, "to": points, "step": 1}}
    command = [BUILD / "fabricast", "sweep", folder / "scenario.json", "--set",
               f"sweep={json.dumps(axis)}", "--jobs"]
    outputs = {jobs: folder / f"jobs-{jobs}.txt" for jobs in (1, 2)}
    one, two = (min(measure([*command, jobs], output) for _ in range(3))
                for jobs, output in outputs.items())
    row = {
        "sweep": f"{points} points",
        "one job": f"{one.seconds:.2f} s",
        "two jobs": f"{two.seconds:.2f} s",
        "ratio": f"{one.seconds / two.seconds:.2f}x",
    }
    return Outcome([row], outputs[1].read_bytes() == outputs[2].read_bytes())


# Each benchmark's function and default size.
BENCHMARKS: dict[str, tuple[Callable[[int], Outcome], int]] = {
    "alltoall": (partial(flows, traffic.alltoall), 96),
    "chains": (partial(flows, traffic.chains), 512),
    "reductions": (reductions, 64),
    "sweep": (sweep, 16),
}


def choose(arguments: list[str]) -> list[tuple[str, int]]:
    chosen: list[tuple[str, int]] = []
    for word in " ".join(arguments).split() or BENCHMARKS:
        if word in BENCHMARKS:
            chosen.append((word, BENCHMARKS[word][1]))
        elif chosen and word.isdecimal() and int(word) >= 2:
            chosen[-1] = (chosen[-1][0], int(word))
        else:
            print(f'bench: "{word}" is neither a size from 2 nor one of', ", ".join(BENCHMARKS),
                  f"\n\n{__doc__}", file=sys.stderr)
            sys.exit(2)
    return chosen


def print_tables(rows: list[dict[str, str]]) -> None:
    tables: dict[tuple[str, ...], list[tuple[str, ...]]] = defaultdict(list)
    for row in rows:
        tables[tuple(row)].append(tuple(row.values()))
    for header, body in tables.items():
        widths = [max(map(len, column)) for column in zip(header, *body)]
        print()
        for line in (header, *body):
            print("   ".join(cell.rjust(width) for cell, width in zip(line, widths)))


def main() -> None:
    outcomes: dict[str, Outcome] = {}
    for name, size in choose(sys.argv[1:]):
        print(f"bench: running {name} {size}", file=sys.stderr)
        outcomes[f"{name} {size}"] = BENCHMARKS[name][0](size)
    print_tables([row for outcome in outcomes.values() for row in outcome.rows])
    if wrong := [name for name, outcome in outcomes.items() if not outcome.agrees]:
        sys.exit(f"bench: more than {TOLERANCE:.1%} from the peer's answer: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
