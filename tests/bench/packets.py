"""The packet network's speed beside htsim, and its cost on large runs."""

import json
import os
import random
import re
import sys
from pathlib import Path
from statistics import median

from harness import FABRICAST, Cost, Outcome, best_of, folder_for, measure

FLOW_BYTES = 2 * 1024 * 1024
PAYLOAD, HEADER = 4096, 64
ACK_US = 6  # An acknowledgement crosses six cables.


def three_tiers(hosts: int) -> dict[str, object]:
    """The fat tree that htsim builds by default, whose radix k gives k³/4 hosts."""
    link = {"family": "ethernet", "bandwidth": "100 Gb/s", "latency": "1 us",
            "max_payload": PAYLOAD, "header": HEADER}
    return {"node": "ideal", "nodes": hosts,
            "network": {"topology": "fat-tree", "radix": round((4 * hosts) ** (1 / 3)), "link": link,
                        "routing": "spray", "transport": "uec",
                        "switch": {"extends": "ideal", "forwarding": "store-and-forward"}}}


def simulate(folder: Path, runs: int, system: dict[str, object],
             workload: dict[str, object]) -> tuple[Cost, float, int]:
    """The cost of a run, the median end of its flows in microseconds, and its hops."""
    scenario, output = folder / "scenario.json", folder / "result.json"
    scenario.write_text(json.dumps({"system": system, "workload": workload,
                                    "simulation": {"fidelity": "packet", "payload": "none"}}))
    cost = best_of(runs, [FABRICAST, "run", scenario, "--json"], output)
    result = json.loads(output.read_text())
    return cost, median(row.get("end_us", 0) for row in result["rows"]), result["packets"]["hops"]


def run_htsim(folder: Path, pairs: list[tuple[int, int]]) -> tuple[Cost, float] | None:
    """Its cost, and the microseconds after which half of the flows were acknowledged."""
    if "HTSIM" not in os.environ:
        print("bench: HTSIM is not set, so htsim does not run", file=sys.stderr)
        return None
    matrix, output = folder / "flows.cm", folder / "htsim.txt"
    matrix.write_text(f"Nodes {len(pairs)}\nConnections {len(pairs)}\n" + "".join(
        f"{source}->{target} id {source + 1} start 0 size {FLOW_BYTES}\n" for source, target in pairs))
    cost = measure(["env", "-C", folder, Path(os.environ["HTSIM"]).resolve(), "-paths", 256,
                    "-tm", matrix, "-nodes", len(pairs), "-end", 10_000, "-mtu",
                    PAYLOAD + HEADER, "-linkspeed", 100_000, "-sender_cc_only", "-load_balancing_algo",
                    "oblivious", "-o", folder / "htsim.log"], output)
    return cost, median(map(float, re.findall(r"finished at ([\d.]+)", output.read_text())))


def permutation(hosts: int) -> Outcome:
    """Both simulators move the same packets, so the ratio of times is that of hops a second."""
    folder = folder_for("packets", hosts)
    order = random.Random(1).sample(range(hosts), hosts)
    pairs = sorted(zip(order, order[1:] + order[:1]))
    (folder / "flows.csv").write_text("from,to,size\n" + "".join(
        f"{source},{target},{FLOW_BYTES}\n" for source, target in pairs))
    ours, median_us, hops = simulate(folder, 3, three_tiers(hosts), {"kind": "flows", "file": "flows.csv"})
    row = {"sprayed permutation": f"{hosts:,} hosts", "Fabricast": f"{ours.cpu_seconds:.2f} s",
           "hops a second": f"{hops / ours.cpu_seconds / 1e6:.1f} million",
           "memory": f"{ours.peak_mib:.0f} MiB"}
    if not (peer := run_htsim(folder, pairs)):
        return Outcome([row])
    theirs, acknowledged_us = peer
    difference = (median_us + ACK_US) / acknowledged_us - 1
    row |= {"htsim": f"{theirs.cpu_seconds:.1f} s", "htsim's": f"{theirs.peak_mib:.0f} MiB",
            "ratio": f"{theirs.cpu_seconds / ours.cpu_seconds:.1f}x",
            "median finish": f"{difference:+.1%}"}
    return Outcome([row], agrees=abs(difference) <= 0.1)


def large_runs(hosts: int) -> Outcome:
    """An all-to-all of so many hosts, and an all-reduce on a quarter as many GPUs."""
    cluster = {"node": "dgx-h100", "nodes": max(2, hosts // 32), "network": {"link": "roce-400g"}}
    runs: dict[str, tuple[dict[str, object], dict[str, object]]] = {
        f"all-to-all of 16 KiB a pair on {hosts:,} hosts": (three_tiers(hosts), {
            "kind": "collective", "library": "mpi", "operation": "alltoall", "algorithm": "direct",
            "sizes": 16 * 1024 * hosts}),
        f"all-reduce of 1 GiB on {8 * max(2, hosts // 32):,} GPUs": (cluster, {
            "kind": "collective", "library": "nccl", "operation": "allreduce", "sizes": "1 GiB"}),
    }
    rows = []
    for name, (system, workload) in runs.items():
        cost, _, hops = simulate(folder_for("packets-large", hosts), 1, system, workload)
        rows.append({"with packets": name, "CPU time": f"{cost.cpu_seconds:.1f} s", "hops": f"{hops:,}",
                     "memory": f"{cost.peak_mib:.0f} MiB"})
    return Outcome(rows)
