"""Bad input gets one message, with its place and cause, and exit code 2."""

from support import Case, collective, command, ideal, scenario

H100 = {"node": "dgx-h100"}
SERVERS = {"node": "cpu-server", "nodes": 2}
GOOD = scenario(ideal(2), collective("allreduce", 8))


def allreduce(**keys):
    return {"kind": "collective", "sizes": 8, **keys}


def p2p(**keys):
    return {"kind": "p2p", "sizes": 8, **keys}


def copy(source, target):
    return {"kind": "copy", "from": source, "to": target, "sizes": 8}


def flows(*changes):
    return {"kind": "flows", "flows": [{"from": 0, "to": 1, "size": 8} | each for each in changes]}


def gemm(shape, **keys):
    return {"kind": "gemm", "shapes": [shape], **keys}


# A system, a workload, and what the message must name.
BAD_WORKLOADS = [
    (H100, {"kind": "colective"}, "workload.kind", '"collective"'),
    (H100, {"kind": "collective"}, "workload.sizes"),
    (H100, allreduce(sizes=[]), "workload.sizes"),
    (H100, allreduce(sizes=-8), "workload.sizes"),
    (H100, allreduce(sizes="2 PiB"), "workload.sizes", "1 PiB"),
    (H100, allreduce(ranks=9), "workload.ranks", "8 ranks"),
    (H100, allreduce(ranks_per_node=9), "workload.ranks_per_node", "8 GPUs"),
    (H100, allreduce(operation="broadcast", root=8), "workload.root", "0 to 7"),
    (H100, allreduce(subgroups={"size": 3}), "workload.subgroups", "divisor of 8"),
    (H100, allreduce(algorithm="bruck"), "workload.algorithm", "ring"),
    (H100, allreduce(algorithm="sharp"), "workload.algorithm", "one node"),
    (H100, allreduce(algorithm="nvls", protocol="LL"), "Simple"),
    (H100, allreduce(library="nccl", memory="host"), "workload.memory"),
    (H100, allreduce(library="verbs"), "workload.library"),
    (H100 | {"nodes": 2}, allreduce(algorithm="nvls"), "nvls-tree"),
    ({"node": "dgx-a100"}, allreduce(algorithm="nvls"), "node0.gpu0"),
    (SERVERS, allreduce(library="nccl"), "needs GPUs"),
    (SERVERS, allreduce(protocol="LL"), "workload.protocol"),
    (SERVERS, allreduce(launch="single-thread"), "workload.launch"),
    (ideal(50_000), allreduce(operation="alltoall", algorithm="pairwise"), "messages", "limit"),
    (SERVERS, p2p(to=2), "workload.to", "2 ranks"),
    (SERVERS, p2p(to=0), "workload.to", "both ends"),
    (SERVERS, p2p(library="nccl"), "sendrecv"),
    (SERVERS, p2p(verb="read"), "workload.verb"),
    (H100, p2p(library="verbs"), "different nodes"),
    (H100, copy("gpu0", "gpu8"), "workload.to", "gpu8"),
    (H100, copy("switch0", "gpu0"), "workload.from", "no memory"),
    (H100, copy(["gpu0", "gpu1"], ["gpu2", "gpu3", "gpu4"]), "equally long"),
    (SERVERS, copy("node0.cpu0", "node1.cpu0"), "different nodes"),
    (SERVERS, flows(), "no flows"),
    (SERVERS, flows({"to": 2}), "no rank 2"),
    (SERVERS, flows({"start": 5}), "start", "unit"),
    (SERVERS, flows({"after": 1}), "does not exist"),
    (SERVERS, flows({"after": 1}, {"after": 0}), "cycle"),
    (SERVERS, flows({}) | {"pattern": "shift"}, "exactly one"),
    (SERVERS, {"kind": "flows", "pattern": "shift", "shift": 2}, "itself"),
    (SERVERS, {"kind": "flows", "pattern": "uniform", "target": 1}, "workload.target"),
    (SERVERS, {"kind": "flows", "file": "absent.csv"}, "workload.file", "absent.csv"),
    (SERVERS, gemm([8, 8, 8]), "needs a GPU"),
    (H100, gemm([8, 8]), "workload.shapes"),
    (H100, gemm([8, 8, 8], lda=4), "lda"),
    (H100, gemm([8, 8, 8, 2], stride_c=0), "stride_c"),
    (H100, gemm([8, 8, 8], device="cpu0"), "workload.device"),
]

BAD_TEXTS = [
    ("", "s.json"),
    ('{"system":\n  {"node" "ideal"}}', "line 2, column"),
    ("[]", "a scenario"),
    ('{"system": {}, "system": {}}', "system"),
    ("[" * 100_000, "nest"),
    ('{"system": {"node": "dgx-h100"}, "workload": {"knid": "p2p"}}', 'knid: unknown key; did you'),
    (b"\x89PNG\r\n\x1a\n\0\0", "s.json"),
]


class BadInput(Case):
    def test_bad_workloads(self):
        for system, workload, *phrases in BAD_WORKLOADS:
            with self.subTest(workload):
                self.assert_refused(scenario(system, workload), "standard input: ", *phrases)

    def test_bad_scenarios(self):
        self.assert_refused({"system": H100}, "workload")
        self.assert_refused({"workload": allreduce()}, "system")
        self.assert_refused(GOOD | {"version": 2}, "version 1")
        self.assert_refused(GOOD | {"include": ["absent.json"]}, "include", "absent.json")
        self.assert_refused(scenario(ideal(2, bandwidth=400), allreduce()),
                            "system.network.link.bandwidth", "400 Gb/s")
        self.assert_refused(scenario(H100, allreduce(sizes="8 GiB"), payload="real"), "limit")

    def test_bad_files(self):
        for text, phrase in BAD_TEXTS:
            with self.subTest(text[:40]):
                self.assert_fails(command("run", self.write("s.json", text)), 2, "s.json", phrase)
        self.assert_fails(command("run", self.folder / "absent.json"), 2, "absent.json")
        self.assert_fails(command("run", self.folder), 2, self.folder.name)

    def test_bad_flags(self):
        for words, phrase in [
                (["rnu"], '"run"'),
                (["run"], "SCENARIO"),
                (["run", "-", "extra"], "extra"),
                (["run", "-", "--out"], "--out"),
                (["run", "-", "--set", "system.nodes"], "--set"),
                (["run", "-", "--set", "system.netwrk=2"], '"network"'),
                (["run", "-", "--out", self.folder / "absent" / "out.json"], "out.json"),
                (["topo", "-", "--route", "node0"], "--route"),
                (["topo", "-", "--route", "node0", "node7"], "node7"),
                (["catalog", "ib-ndrr"], '"ib-ndr"'),
                (["schema", "--json", "--markdown"], "--markdown")]:
            with self.subTest(words):
                self.assert_fails(command(*words, stdin=GOOD), 2, phrase)

    def test_an_output_does_not_overwrite_the_scenario(self):
        path = self.write("s.json", GOOD)
        before = path.read_text()
        for flag in ("--out", "--timeline"):
            self.assert_fails(command("run", path, flag, path), 2, "s.json")
        self.assertEqual(path.read_text(), before)

    def test_a_failed_run_leaves_earlier_outputs_whole(self):
        out, trace = self.write("out.json", "earlier"), self.write("trace.json", "earlier")
        endless = scenario(ideal(2, bandwidth="1 MB/s"), flows({}, {"size": "1 PiB", "after": 0}))
        for bad, code in [(scenario(H100, allreduce(ranks=9)), 2), (endless, 3)]:
            done = command("run", "-", "--out", out, "--timeline", trace, stdin=bad)
            self.assert_fails(done, code)
            self.assertEqual({path.name: path.read_text() for path in self.folder.iterdir()},
                             {"out.json": "earlier", "trace.json": "earlier"})
