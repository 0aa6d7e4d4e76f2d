"""Seeded scenarios in which a collective meets other traffic, to hold folded against stepwise.

Each kind of rival is a function that adds itself to a `Trial`."""

import copy
import random

from support import run

# GPUs and NICs.
NODES = {"dgx-h100": (8, 8), "dgx-a100": (8, 8), "dgx-1": (8, 4), "gh200-quad": (4, 4),
         "pcie-8gpu": (8, 2)}
SHIFTS_US = [0, 1.3, 3.1, 7]


def us(time):
    return f"{time:.3f} us"


class Trial:
    """A collective on every second node of a machine, with two nodes to a leaf."""

    def __init__(self, seed, node_counts, largest):
        self.dice = dice = random.Random(seed)
        self.node = dice.choice([*NODES, "dgx-h100", "dgx-h100"])
        self.gpus, nics = NODES[self.node]
        self.nodes = dice.choice(node_counts)
        self.largest = largest
        self.main = self.collective(largest / 2 ** dice.uniform(0, 13))
        self.workloads = {"main": self.main}
        self.scenario = {"workloads": self.workloads, "system": {
            "node": self.node, "nodes": 2 * max(2, self.nodes),
            "network": {"topology": "leaf-spine", "hosts_per_leaf": 2 * nics,
                        "spines": dice.choice([nics, 2 * nics]),
                        "routing": dice.choice(["static", "static", "ecmp", "adaptive"])}}}
        self.alone_us = self.run("folded")["time_us"]

    def run(self, detail, **simulation):
        return run({**self.scenario,
                    "simulation": {"payload": "none", "detail": detail, **simulation}})

    def stepwise_ranges(self):
        """Each workload's shortest and longest time, as the first starts up to 7 us later."""
        times = []
        for shift in SHIFTS_US if len(self.workloads) > 1 or "events" in self.scenario else [0]:
            scenario = copy.deepcopy(self.scenario)
            scenario["workloads"]["main"]["start"] = us(shift)
            scenario["simulation"] = {"payload": "none", "detail": "stepwise"}
            times.append([each["time_us"] for each in run(scenario)["workloads"]])
        return [(min(each), max(each)) for each in zip(*times)]

    def collective(self, size, first_node=0):
        operation = self.dice.choice(
            ["allreduce"] * 5 + ["allgather", "reducescatter", "broadcast", "reduce"]
            + ["alltoall"] * 2)
        algorithms = ["ring", "ring", "tree", "auto"] if operation == "allreduce" else ["auto"]
        if operation == "allreduce" and self.node == "dgx-h100":
            algorithms += ["nvls"] if self.nodes == 1 else ["nvls-tree", "sharp"]
        return {"kind": "collective", "operation": operation,
                "algorithm": self.dice.choice(algorithms),
                "sizes": int(min(size, self.largest)) // 4096 * 4096 + 4096,
                "placement": [f"node{first_node + 2 * node}" for node in range(self.nodes)]}

    def flow(self, length, start=0):
        """Between two of its GPUs. `length` (at 20 GB/s) and `start` are parts of its time."""
        ends = self.dice.sample(range(self.nodes * self.gpus), 2)
        source, target = (f"node{end // self.gpus * 2}.gpu{end % self.gpus}" for end in ends)
        return {"from": source, "to": target, "size": self.bytes_for(length),
                "start": us(start * self.alone_us)}

    def bytes_for(self, length):
        return int(length * self.alone_us * 20e3) + 1

    def some_start(self):
        return us(self.alone_us * self.dice.random() * self.dice.choice([0, 0.05, 1]))

    def add_flows(self, flows):
        self.workloads["rival"] = {"kind": "flows", "flows": flows}


def nothing(trial):
    """None"""


def repeats(trial):
    """None, but calls back to back"""
    trial.main["repeat"] = 3


def lasting_flows(trial):
    """Flows that outlast it"""
    trial.add_flows([trial.flow(300)] * trial.dice.choice([1, 2, 8]))


def passing_flows(trial):
    """Flows that start or end midway"""
    count = trial.dice.choice([1, 4, 8])
    start = trial.dice.choice([0, trial.dice.random()])
    trial.add_flows([trial.flow(trial.dice.uniform(0.1, 1) / count, start)] * count)


def hopping_flows(trial):
    """Short flows, now here and now there"""
    flows = [trial.flow(trial.dice.uniform(0.02, 0.15), trial.dice.random()) for _ in range(8)]
    trial.add_flows(flows * 4)


def bursts(trial):
    """Rounds of flows from all its GPUs"""
    trial.workloads["rival"] = {
        "kind": "flows", "pattern": trial.dice.choice(["permutation", "uniform"]), "repeat": 20,
        "size": trial.bytes_for(0.03), "placement": trial.main["placement"]}


def twin(trial):
    """The same collective on the same GPUs"""
    trial.workloads["rival"] = {**trial.main, "start": trial.some_start()}


def other_collective(trial, first_node=0):
    """Another collective on the same GPUs"""
    size = trial.main["sizes"] * 2 ** trial.dice.uniform(-2, 2)
    trial.workloads["rival"] = {**trial.collective(size, first_node), "start": trial.some_start()}


def neighbour(trial):
    """Another collective on the same uplinks"""
    other_collective(trial, first_node=1)


def subgroups(trial):
    """Its own subgroups"""
    size = trial.nodes * trial.gpus // 2
    trial.main["subgroups"] = {"size": size, "stride": trial.dice.choice([1, 2])}
    trial.main["algorithm"] = "auto"


def link_trouble(trial):
    """An uplink that slows or fails midway"""
    if trial.main["algorithm"] == "sharp":  # Its tree cannot go round a failure.
        trial.main["algorithm"] = "tree"
    trial.scenario["events"] = [{"at": trial.some_start(), "link": "leaf0:spine0",
                                 **trial.dice.choice([{"scale": 0.25}, {"state": "down"}])}]


RIVALS = [nothing, repeats, lasting_flows, passing_flows, hopping_flows, bursts, twin,
          other_collective, neighbour, subgroups, link_trouble]
ALONE = [nothing, repeats]


def trial_of(rival, number, node_counts, largest):
    trial = Trial(f"{rival.__name__} {number}", node_counts, largest)
    rival(trial)
    return trial


def differences(folded, stepwise):
    """Of each workload's time, as a fraction."""
    return [one["time_us"] / other["time_us"] - 1
            for one, other in zip(folded["workloads"], stepwise["workloads"])]


def error(folded, ranges):
    """How far the worst workload's time lies outside its range, as a fraction."""
    return max(max(each["time_us"] / longest - 1, 1 - each["time_us"] / shortest, 0)
               for each, (shortest, longest) in zip(folded["workloads"], ranges))
