#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/config/located_error.hpp"
#include "base/config/reference.hpp"
#include "models/catalog/parts.hpp"
#include "sim/hardware/hardware.hpp"
#include "sim/workloads/framework/input_files.hpp"
#include "sim/workloads/framework/latency_profile.hpp"
#include "sim/workloads/framework/settings.hpp"
#include "sim/workloads/framework/table.hpp"
#include "sim/workloads/framework/tenancy.hpp"

namespace fabricast {

using spec::at_place;

inline constexpr Duration latest_start = seconds(1e6);
inline constexpr int max_repeats = 1'000'000;

/// The keys that a scenario gives, by path, each with the reason why it has no effect. The reason
/// is empty for a key that has one.
using KeyEffects = std::map<std::string, std::string>;

/// What a workload runs on. It outlives the workload.
struct WorkloadContext {
  const System& system;
  Hardware& hardware;
  const Parts& parts;
  const Settings& settings;
  InputFiles& files;
  std::vector<std::string>& notes;
  std::shared_ptr<Tenancy> tenancy = std::make_shared<Tenancy>();
  std::shared_ptr<KeyEffects> key_effects = std::make_shared<KeyEffects>();

  /// Says that `key`, if it is given, has an effect only if `applies`. Otherwise it is refused with
  /// the reason, unless another point of the sweep uses it, so the caller must go on without it.
  void refuse_unless(const spec::Value& key, bool applies, std::string_view reason) const;
  /// Adds a note unless it is there already.
  void note(std::string text) const;
};

struct Findings {
  Table table;
  std::string who;         ///< "32 GPUs"
  std::string bottleneck;  ///< A whole sentence or two.
  std::optional<LatencyProfile> latency;
};

class Workload {
 public:
  virtual ~Workload() = default;

  virtual void describe(spec::Fields& fields) = 0;
  /// Checks the keys, which `value` locates, against the machine. Takes no simulated time.
  virtual void prepare(const WorkloadContext& context, const spec::Value& value) = 0;
  /// Further checks that a run makes as it goes, for when there is to be no run.
  virtual void check() {}
  /// The columns that its findings will have, once it is prepared. Nothing if only a run can tell.
  [[nodiscard]] virtual std::optional<Table> empty_table() { return std::nullopt; }
  /// The inputs of each row that it will have, such as `bytes`. It is empty if only a run can tell.
  [[nodiscard]] virtual Table planned_rows() const { return {}; }
  /// Starts actors or events at the present instant, and calls `done` at the instant that it ends.
  virtual void start(Callback done) = 0;
  /// From 0 to 1, by the host's effort rather than by simulated time; nothing if it cannot know.
  /// It is asked often, between events, and only once the workload has started.
  [[nodiscard]] virtual std::optional<double> fraction_simulated() const { return std::nullopt; }
  /// Once the engine has run.
  virtual Findings findings() = 0;
};

/// Reads a scenario's `workload`, and prepares it.
std::unique_ptr<Workload> make_workload(const spec::Value& value, const WorkloadContext& context);
/// When a workload that `make_workload` has accepted is to start.
Duration start_of(const spec::Value& value);
std::uint8_t traffic_class_of(const spec::Value& value);
/// The keys of each kind. The first is "workload".
std::vector<spec::Section> workload_sections();

/// Zero for no time at all, which JSON can hold.
inline double gigabytes_per_second_of(Bytes size, Duration time) {
  return time > Duration(0) ? in_gigabytes_per_second(size / time) : 0;
}

/// One for a whole of nothing.
inline double fraction_of(double part, double whole) { return whole > 0 ? part / whole : 1; }

/// "1 GPU", "32 GPUs".
std::string counted(std::int64_t count, std::string_view noun);

}  // namespace fabricast
