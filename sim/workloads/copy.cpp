#include <fmt/core.h>

#include "sim/workloads/collective_keys.hpp"
#include "sim/workloads/kinds.hpp"
#include "sim/workloads/transfer_rows.hpp"

namespace fabricast {
namespace {

class CopyWorkload final : public Workload {
 public:
  void describe(spec::Fields& fields) override {
    fields
        .add("from", from_,
             "A device such as `cpu0` or `node1.gpu2`, or a list of them to copy at once")
        .required();
    fields.add("to", to_, "The same; one device may stand against a list").required();
    fields.add("sizes", sizes_, "Of each copy").required().at_most(largest_message);
    fields
        .add("cores", cores_,
             "Cores that make a copy in which no GPU takes part; by default all of a socket's")
        .at_least(1);
  }

  void prepare(const Stage& stage, const spec::Value& value) override {
    stage_ = &stage;
    const std::vector<DeviceId> from = memories(from_, value["from"]);
    const std::vector<DeviceId> to = memories(to_, value["to"]);
    if (from.size() != to.size() && from.size() > 1 && to.size() > 1) {
      value["to"].fail(
          fmt::format("{} against {} in \"from\"; make the lists equally long, or name one device",
                      counted(std::ssize(to), "device"), from.size()));
    }
    for (std::size_t i = 0; i < std::max(from.size(), to.size()); ++i)
      add_pair(from[i % from.size()], to[i % to.size()], value["to"]);
    for (const Bytes size : sizes_.values)
      real_.push_back(runs_payload(stage, value["sizes"], size * (3.0 * std::ssize(pairs_))));
  }

  void start() override { run_row(0); }

  Findings findings() override {
    const Machine& machine = stage_->hardware.machine();
    if (pairs_.size() > 1) return rows_.findings(fmt::format("{} copies at once", pairs_.size()));
    return rows_.findings(
        fmt::format("{} to {}", machine.name(pairs_[0].first), machine.name(pairs_[0].second)));
  }

 private:
  [[nodiscard]] std::vector<DeviceId> memories(const std::vector<std::string>& names,
                                               const spec::Value& place) const {
    if (names.empty()) place.fail_expecting("at least one device");
    const Machine& machine = stage_->hardware.machine();
    std::vector<DeviceId> devices;
    for (const std::string& name : names) {
      devices.push_back(at_place(place, [&] { return machine.find(name); }));
      if (!machine.model(devices.back()).has_memory()) {
        place.fail(fmt::format("{} has no memory; name a CPU, a GPU or CXL memory",
                               machine.name(devices.back())));
      }
    }
    return devices;
  }

  void add_pair(DeviceId from, DeviceId to, const spec::Value& place) {
    const Machine& machine = stage_->hardware.machine();
    if (machine.node_of(from) != machine.node_of(to)) {
      place.fail(
          fmt::format(R"({} and {} are in different nodes; use the workload "p2p" or "flows")",
                      machine.name(from), machine.name(to)));
    }
    at_place(place, [&] { stage_->hardware.path(from, to); });
    pairs_.emplace_back(from, to);
  }

  void run_row(std::size_t index) {
    if (index == sizes_.values.size()) return;
    Hardware& hardware = stage_->hardware;
    rows_.begin(hardware, sizes_.values[index], real_[index]);
    for (const auto& [from, to] : pairs_) rows_.consign(from, to, stage_->settings.seed);
    const Callback done = after_all(std::ssize(pairs_), [this, index] {
      rows_.end(rows_.elapsed(), static_cast<int>(pairs_.size()));
      run_row(index + 1);
    });
    for (std::size_t i = 0; i < pairs_.size(); ++i) {
      hardware.copy(rows_.consignment(i).source(), rows_.consignment(i).target(),
                    cores_.value_or(std::numeric_limits<int>::max()), done);
    }
  }

  std::vector<std::string> from_;
  std::vector<std::string> to_;
  spec::Sizes sizes_;
  std::optional<int> cores_;

  const Stage* stage_ = nullptr;
  std::vector<std::pair<DeviceId, DeviceId>> pairs_;
  std::vector<bool> real_;
  TransferRows rows_;
};

}  // namespace

std::unique_ptr<Workload> copy_workload() { return std::make_unique<CopyWorkload>(); }

}  // namespace fabricast
