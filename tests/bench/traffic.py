"""Seeded flows of uneven size on a leaf-spine network whose links have no latency."""

import csv
import itertools
import json
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

HOSTS_PER_LEAF = 16
SPINES = 8
LINK_GBPS = 50
SIZES = range(64 * 1024, (64 + 4096) * 1024)
CHAINS_PER_HOST = 4
CHAIN_LENGTH = 25


class Flow(NamedTuple):
    source: int
    target: int
    size: int
    after: int | None = None


Pattern = Callable[[int, random.Random], Iterator[Flow]]


def alltoall(hosts: int, draw: random.Random) -> Iterator[Flow]:
    """One flow for each ordered pair of hosts, all starting together."""
    for source, target in itertools.permutations(range(hosts), 2):
        yield Flow(source, target, draw.choice(SIZES))


def chains(hosts: int, draw: random.Random) -> Iterator[Flow]:
    """Each host keeps a few flows going, each to a random other host."""
    flows_per_host = CHAINS_PER_HOST * CHAIN_LENGTH
    for number in range(hosts * flows_per_host):
        source = number // flows_per_host
        target = (source + draw.choice(range(1, hosts))) % hosts
        after = number - 1 if number % CHAIN_LENGTH else None
        yield Flow(source, target, draw.choice(SIZES), after)


def write(folder: Path, pattern: Pattern, hosts: int, seed: int = 1) -> None:
    """Writes flows.csv, and a scenario.json that runs it."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "flows.csv").open("w", newline="") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(["from", "to", "size", "after"])
        rows.writerows(pattern(hosts, random.Random(seed)))
    scenario = {
        "name": f"{pattern.__name__} {hosts}",
        "system": {
            "node": "ideal",
            "nodes": hosts,
            "network": {
                "topology": "leaf-spine",
                "hosts_per_leaf": HOSTS_PER_LEAF,
                "spines": SPINES,
                "link": {"bandwidth": f"{LINK_GBPS} GB/s", "latency": "0 ns"},
                "switch": "ideal",
                "routing": "static",
            },
        },
        "workload": {"kind": "flows", "file": "flows.csv"},
    }
    (folder / "scenario.json").write_text(json.dumps(scenario, indent=2) + "\n")
