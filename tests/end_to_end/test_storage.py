"""NVMe drives and the storage workload."""

from support import BARE, Case, command, rows, run, scenario, times

REMOTE = {"groups": {"compute": {"node": "dgx-a100"}, "storage": {"node": "storage-server"}},
          "network": {"topology": "star"}}


def bench(**drive):
    """A costless host and a drive, 1 us apart on an unframed link of 4 GB/s."""
    model = {"kind": "nvme", **BARE, "flash_latency": "96 us", "flash_units": 8, **drive}
    return {"node": {
        "devices": {"cpu": {"model": {"kind": "cpu", **BARE}}, "nvme": {"model": model}},
        "links": {"slot": {"from": "nvme", "to": "cpu",
                           "link": {"bandwidth": "4 GB/s", "latency": "1 us"}}}}}


def storage(system, simulation=None, **keys):
    system = {"node": system} if isinstance(system, str) else system
    return scenario(system, {"kind": "storage", **keys}, **(simulation or {}))


def small_reads(system, depth):
    return rows(storage(system, sizes="4 MiB", block_size="4 KiB", queue_depth=depth))[0]


class OneDrive(Case):
    def test_one_read_is_a_doorbell_a_fetch_the_flash_and_a_write(self):
        row, = rows(storage(bench(driver_cost="3 us", interrupt_latency="5 us"), sizes=4000))
        on_the_wire = (4 + 64 + 4000 + 16) / 4000
        self.assert_close(row["latency_us"], 3 + 1 + 2 + 96 + 1 + 5 + on_the_wire)

    def test_depth_hides_the_latency_until_all_the_flash_is_busy(self):
        # A round takes 100 us, and 1 us on the link for each read in it.
        for depth, reads, limit in ((1, 1e6 / 101, "latency"), (4, 4e6 / 104, "latency"),
                                    (64, 8e6 / 96, "flash reads")):
            row = small_reads(bench(), depth)
            self.assert_close(row["iops"], reads, 0.01)
            self.assertEqual(row["bottleneck"], limit)

    def test_a_queue_holds_1023_commands_of_many_blocks_or_of_one(self):
        drive = bench(flash_latency="1 s", flash_units=4096, max_transfer="4 KiB")
        for keys in ({"block_size": "4 KiB", "queue_depth": 4096}, {"block_size": "1 GiB"}):
            for commands, rounds in ((1023, 1), (1024, 2)):
                self.assert_close(times(storage(drive, sizes=4096 * commands, **keys))[0], rounds * 1e6, 0.01)

    def test_the_controller_or_the_host_may_set_the_rate(self):
        for drive, limit in (({"command_rate": "20 kHz"}, "drive controller"),
                             ({"driver_cost": "50 us"}, "host thread")):
            row = small_reads(bench(**drive), 64)
            self.assert_close(row["iops"], 20_000, 0.01)
            self.assertEqual(row["bottleneck"], limit)

    def test_large_blocks_fill_the_link_or_the_flash_channels(self):
        for drive, expected in (({}, 4), ({"flash_bandwidth": "2 GB/s"}, 2)):
            row, = rows(storage(bench(flash_units=256, **drive), sizes="128 MiB", block_size="1 MiB"))
            self.assert_close(row["bandwidth_GBps"], expected, 0.01)

    def test_two_workloads_share_the_flash(self):
        reads = {"kind": "storage", "sizes": "2 MiB", "block_size": "4 KiB"}
        result = run({"system": bench(), "workloads": {"a": reads, "b": reads}})
        self.assert_close(result["time_us"], 2 * 512 / 8 * 96, 0.01)


def writes(system, simulation=None, **keys):
    return storage(system, simulation, operation="write", **keys)


class Writes(Case):
    def test_one_write_is_a_doorbell_two_fetches_and_a_completion(self):
        drive = bench(driver_cost="3 us", interrupt_latency="5 us", write_latency="11 us")
        row, = rows(writes(drive, sizes=4000))
        on_the_wire = (4 + 64 + 4000 + 16) / 4000
        self.assert_close(row["latency_us"], 3 + 1 + 2 + 2 + 11 + 1 + 5 + on_the_wire)

    def test_the_flash_limits_large_writes_and_the_controller_small_ones(self):
        drive = bench(flash_bandwidth="3 GB/s", write_bandwidth="1.3 GB/s", write_rate="70 kHz")
        for detail in "stepwise", "folded":
            large, = rows(writes(drive, {"detail": detail}, sizes="61 MB"))
            self.assert_close(large["bandwidth_GBps"], 1.3, 0.01)
            self.assertIn("flash writes", large["bottleneck"])
            small, = rows(writes(drive, {"detail": detail}, sizes="4 MiB", block_size="4 KiB"))
            self.assert_close(small["iops"], 70_000, 0.01)
            self.assertEqual(small["bottleneck"], "drive controller")

    def test_a_drive_that_gives_no_figures_writes_as_a_typical_one_does(self):
        row, = rows(writes(bench(assume_typical=True), sizes="200 MB"))
        self.assert_close(row["bandwidth_GBps"], 3.5, 0.01)

    def test_reads_and_writes_share_the_time_of_the_flash(self):
        drive = bench(flash_bandwidth="3 GB/s", write_bandwidth="1 GB/s", flash_units=256)
        result = run({"system": drive, "simulation": {"detail": "folded"}, "workloads": {
            "in": {"kind": "storage", "sizes": "9 GB"},
            "out": {"kind": "storage", "operation": "write", "sizes": "2 GB"}}})
        self.assert_close(result["time_us"], (9 / 3 + 2 / 1) * 1e6, 0.001)

    def test_a_folded_row_takes_as_long_as_its_commands(self):
        for system, keys in (("nvme-4gpu", {}), ("nvme-4gpu", {"gpudirect": False}), (REMOTE, {}),
                             (REMOTE, {"gpudirect": False}), (REMOTE, {"queue_depth": 1})):
            for operation in "read", "write":
                stepwise, folded = (
                    times(storage(system, {"detail": detail, "payload": "none"}, sizes="30 MB",
                                  operation=operation, **keys))[0]
                    for detail in ("stepwise", "folded"))
                with self.subTest(system=system, operation=operation, **keys):
                    self.assert_close(folded, stepwise, 0.1)

    def test_folded_copies_keep_the_gaps_between_them(self):
        """A lone queue's blocks of 128 KiB each take 100 us to start and 32.8 us on a link of 4 GB/s."""
        link = {"bandwidth": "4 GB/s", "latency": "0 us"}
        node = bench(flash_units=256)["node"]
        node["devices"]["gpu"] = {"model": {"kind": "gpu", **BARE, "copy_latency": "100 us"}}
        node["links"]["gpu"] = {"from": "gpu", "to": "cpu", "link": link}
        for operation in "read", "write":
            row, = rows(storage({"node": node}, sizes="131.072 GB", gpudirect=False, operation=operation))
            self.assert_close(row["time_us"], 1e6 * (100 + 32.768), 0.001)

    def test_the_bytes_reach_the_drives(self):
        for system in "nvme-4gpu", REMOTE:
            for keys in {"gpudirect": True}, {"gpudirect": False}, {"memory": "host"}:
                for detail in "stepwise", "folded":
                    content = writes(system, {"detail": detail}, sizes=700_001, shards=True, **keys)
                    self.assertTrue(rows(content)[0]["verified"])
            done = command("run", "-", stdin=writes(system, {"corrupt": 2}, sizes=300_001))
            self.assertEqual(done.returncode, 1, done.stderr)


class Checkpoints(Case):
    def test_shards_stay_in_nodes_that_have_drives(self):
        # Four GPUs share sixteen drives of 6.6 GB/s.
        result = run(writes({"node": "nvme-4gpu", "nodes": 3}, shards=True, sizes="13.7 GB"))
        self.assert_close(result["time_us"], 4 * 13.7 / (16 * 6.6) * 1e6, 0.001)
        self.assertNotIn("RDMA", result["setting"])

    def test_other_gpus_load_the_drives_of_the_storage_nodes_evenly(self):
        system = {"groups": {"compute": {"node": "dgx-h100", "nodes": 5},
                             "storage": {"node": "storage-server", "nodes": 3}}}
        row, = rows(writes(system, shards=True, sizes="1.1 GB"))
        self.assert_close(row["bandwidth_GBps"], 3 * 8 * 6.6, 0.001)
        self.assert_close(row["time_us"], 40 * 1.1 / (3 * 8 * 6.6) * 1e6, 0.001)

    def test_a_slow_network_sets_the_time(self):
        system = {**REMOTE, "network": {"topology": "star",
                                        "link": {"bandwidth": "5 GB/s", "latency": "1 us"}}}
        row, = rows(writes(system, shards=True, sizes="3 GB"))
        self.assert_close(row["bandwidth_GBps"], 2 * 5, 0.001)  # The server has two NICs.

    def test_a_shard_may_have_fewer_bytes_than_drives(self):
        for detail in "stepwise", "folded":
            row, = rows(writes("nvme-4gpu", {"detail": detail}, shards=True, sizes=3))
            self.assertTrue(row["verified"])


class IntoGpus(Case):
    def test_staging_holds_a_dgx_2_to_the_published_50_gigabytes_a_second(self):
        # developer.nvidia.com/blog/gpudirect-storage: its four PCIe 3.0 trees allow no more.
        node = {"extends": "dgx-1", "devices": {"nvme": {"model": "nvme-gen3", "count": 32}},
                "links": {"nvme": {"from": "nvme", "to": "switch", "link": "pcie3-x4"}}}
        staged, direct = (
            rows(storage({"node": node}, sizes="32 MiB", queue_depth=8, gpudirect=each))[0]
            for each in (False, True))
        self.assert_close(staged["bandwidth_GBps"], 50, 0.08)
        self.assertIn("PCIe switch to CPU", staged["bottleneck"])
        self.assertGreater(direct["bandwidth_GBps"], 1.8 * staged["bandwidth_GBps"])

    def test_remote_bytes_cross_the_network_once_each_way_of_the_switch(self):
        result = run(storage(REMOTE, sizes="1 MiB", **{"from": "storage", "to": "compute"}))
        self.assertTrue(result["rows"][0]["verified"])
        crossed = sum(each["bytes"] for each in result["link_classes"]
                      if each["technology"].startswith("ib-"))
        self.assertEqual(crossed, 2 * 8 * 8 * (128 * 1024 + 64 + 16))

    def test_a_flipped_bit_is_found_and_payloads_change_no_time(self):
        for system in ("nvme-4gpu", REMOTE):
            for direct in (True, False):
                keys = {"sizes": 300_001, "gpudirect": direct}
                done = command("run", "-", stdin=storage(system, {"corrupt": 5}, **keys))
                self.assertEqual(done.returncode, 1, done.stderr)
                self.assertEqual(times(storage(system, **keys)),
                                 times(storage(system, {"payload": "none"}, **keys)))

    def test_it_runs_from_its_kind_alone(self):
        for node in ("storage-server", "picmg-backplane"):
            self.assertTrue(rows(storage(node))[0]["verified"])

    def test_bad_input(self):
        self.assert_refused(storage("dgx-h100"), "no NVMe drive", "storage-server")
        self.assert_refused(storage("storage-server", memory="gpu"), "workload.memory", "no GPU")
        self.assert_refused(storage("nvme-4gpu", **{"from": "gpu0"}), "workload.from", "no NVMe")
        self.assert_refused(storage("nvme-4gpu", to="nic0"), "workload.to", "no GPU or CPU")
        self.assert_refused(storage("nvme-4gpu", {"detail": "stepwise"}, sizes="64 GiB"),
                            "workload.sizes", "folded")
        self.assert_refused(writes("nvme-4gpu", to="gpu0"), "workload.to", "no NVMe")
        self.assert_refused(writes(bench(write_bandwidth="1 GB/s")), "flash_bandwidth")
