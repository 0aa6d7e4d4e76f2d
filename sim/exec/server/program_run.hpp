#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <typeindex>
#include <vector>

#include "sim/comm/mpi/job.hpp"
#include "sim/exec/server/host_speed.hpp"
#include "sim/exec/server/process.hpp"

namespace fabricast {

struct ProgramOptions {
  Launch launch;
  double compute_scale = 1;
  Duration shortest_burst = Duration(0);
  Duration patience = seconds(60);
  LibraryModel nccl;
  /// Takes the time of a rank's read or write of a file.
  std::function<void(RankId rank, bool writes, Bytes size, Callback done)> access_file;
};

/// Where the ranks' time went.
struct CallTime {
  std::int64_t calls = 0;
  std::vector<Duration> by_rank;
};

/// One run of an unmodified program: a process for each rank of a job.
class ProgramRun {
 public:
  ProgramRun(Hardware& hardware, std::vector<RankBinding> bindings, JobOptions job,
             ProgramOptions options);
  ~ProgramRun();

  void start(Callback done);
  /// Ends all the processes at the request of one rank, and throws a GlobalExit.
  [[noreturn]] void end_all(RankId rank);

  Job& job() { return job_; }
  [[nodiscard]] const ProgramOptions& options() const { return options_; }
  /// By the name of the call, with "compute" and "sleep" for the rest.
  [[nodiscard]] const std::map<std::string, CallTime, std::less<>>& times() const { return times_; }
  [[nodiscard]] bool used_simulator() const { return used_simulator_; }
  HostSpeed& host_speed() { return host_speed_; }

  /// What a service keeps for all ranks, made from this object at its first use.
  template <class State>
  State& shared() {
    std::shared_ptr<void>& state = shared_[typeid(State)];
    if (!state) state = std::make_shared<State>(*this);
    return *static_cast<State*>(state.get());
  }

 private:
  friend class RankServer;

  Job job_;
  ProgramOptions options_;
  std::vector<std::unique_ptr<Process>> processes_;
  std::map<std::type_index, std::shared_ptr<void>> shared_;
  std::map<std::string, CallTime, std::less<>> times_;
  Time last_progress_;  // When any rank last did, or will do, more than poll in vain.
  HostSpeed host_speed_;
  Callback done_;
  bool used_simulator_ = false;
};

}  // namespace fabricast
