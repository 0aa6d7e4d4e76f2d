"""How near `search` comes to the best point, with a tenth of the runs of a sweep."""

import json
import statistics
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from harness import FABRICAST, Outcome, folder_for

Json = dict[str, Any]

LINK, RADIX = "system.network.link", "system.network.radix"
TAPER, ROUTING = "system.network.oversubscription", "system.network.routing"
NETWORK = "system.network_cost_usd"

SPACES = {
    "all-to-all": {
        "system": {"node": "cpu-server", "nodes": 36},
        "workload": {"kind": "collective", "operation": "alltoall", "sizes": "18 MiB"},
        "sweep": {LINK: ["ib-edr", "ib-hdr", "ib-ndr", "roce-100g", "roce-400g"],
                  RADIX: [8, 12, 16, 24, 32], TAPER: [1, 2, 3, 5],
                  ROUTING: ["static", "ecmp", "adaptive"], "workload.algorithm": ["pairwise", "bruck"]}},
    "all-reduce": {
        "system": {"node": "dgx-h100", "nodes": 3, "network": {"radix": 16}},
        "workload": {"kind": "collective", "sizes": "24 MiB"},
        "sweep": {"system.node": ["dgx-a100", "dgx-h100", "dgx-b200"], "system.nodes": [3, 5],
                  LINK: ["ib-hdr100", "ib-hdr", "ib-ndr", "roce-200g", "roce-400g"], TAPER: [1, 3],
                  "workload.algorithm": ["ring", "tree"], "workload.protocol": ["ll", "ll128", "simple"]}},
    "training": {
        "system": {"node": "dgx-h100", "nodes": 2},
        "workload": {"kind": "training", "model": "llama3-8b", "global_batch": 16, "must_fit": True},
        "sweep": {"system.node": ["dgx-a100", "dgx-h100", "dgx-h200"], LINK: ["ib-hdr100", "ib-ndr"],
                  "workload.tp": [1, 2, 4, 8], "workload.pp": [1, 2, 4], "workload.microbatch": [1, 2],
                  "workload.recompute": ["none", "full"], "workload.sharding": ["optimizer", "fsdp"]}},
}


def under(metric: str, share: float) -> Callable[[list[Json]], list[Json]]:
    """An expectation that this share of the points meet."""
    def expect(results: list[Json]) -> list[Json]:
        figures = sorted(figure(result, metric) for result in results)
        return [{"metric": metric, "max": figures[int(share * len(figures))]}]
    return expect


def figure(result: Json, metric: str) -> float:
    return result["system"][metric[len("system."):]] if "." in metric else result["rows"][0][metric]


QUESTIONS = [
    ("all-to-all", "the least time under a budget", {"metric": "time_us"}, under(NETWORK, 0.5)),
    ("all-to-all", "the least time under a tight budget", {"metric": "time_us"}, under(NETWORK, 0.15)),
    ("all-to-all", "the cheapest network under a deadline", {"metric": NETWORK}, under("time_us", 0.15)),
    ("all-reduce", "the most bandwidth under a power limit", {"metric": "busbw_GBps"},
     under("system.power_W", 0.6)),
    ("all-reduce", "the most bandwidth for a dollar of network", {"metric": "busbw_GBps", "per": NETWORK}, None),
    ("training", "the most tokens a second for a dollar", {"metric": "tokens_per_s", "per": "system.cost_usd"}, None),
    ("training", "the most tokens a second in little memory", {"metric": "tokens_per_s"},
     under("memory_bytes", 0.3)),
]


def answer(command: str, scenario: Json, *flags: object) -> Json:
    done = subprocess.run([FABRICAST, command, "-", "--json", *map(str, flags)], text=True, check=False,
                          input=json.dumps(scenario | {"simulation": {"payload": "none"}}),
                          capture_output=True)
    if done.returncode > 1:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def search(seeds: int) -> Outcome:
    """Each space is swept once. The searches reuse its results, but count them as runs."""
    folder = folder_for("search", 1)
    rows = []
    for name, words, rank_by, expect in QUESTIONS:
        scenario = SPACES[name] | {"rank_by": rank_by}
        points = answer("sweep", scenario, "--out", folder)["points"]
        scenario["expect"] = expect([point["result"] for point in points]) if expect else []
        values = [point["value"] for point in points
                  if all(figure(point["result"], each["metric"]) <= each["max"] for each in scenario["expect"])]
        losses = []
        for seed in range(1, seeds + 1):
            found = answer("search", scenario, "--out", folder, "--seed", seed,
                           "--evaluations", len(points) // 10)
            best = (max if found["rank_by"]["goal"] == "max" else min)(values)
            losses.append(abs(found["ranking"][0]["value"] / best - 1) if found["ranking"] else 1)
        rows.append({"space": name, "question": words, "runs": f"{len(points) // 10} of {len(points)}",
                     "seeds within 5%": f"{sum(loss <= 0.05 for loss in losses)} of {seeds}",
                     "median loss": f"{statistics.median(losses):.1%}", "worst": f"{max(losses):.1%}"})
    return Outcome(rows)
