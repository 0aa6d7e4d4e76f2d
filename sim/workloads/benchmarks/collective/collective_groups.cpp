#include "sim/workloads/benchmarks/collective/collective_groups.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/random.hpp"
#include "sim/comm/algorithms/table.hpp"
#include "sim/comm/mpi/subgroup_planner.hpp"
#include "sim/comm/msccl/msccl_planner.hpp"
#include "sim/workloads/benchmarks/collective/alltoallv_counts.hpp"
#include "sim/workloads/framework/payload_policy.hpp"
#include "sim/workloads/framework/placement.hpp"

namespace fabricast {
namespace {

JobOptions for_subgroups(JobOptions options, std::size_t ranks,
                         const std::optional<Subgroups>& subgroups) {
  if (subgroups)
    options.folding = options.folding.shared_among(static_cast<double>(ranks) / subgroups->size);
  return options;
}

}  // namespace

std::optional<bool> verdict_on(const GroupPayloads& payload) {
  if (payload.empty()) return std::nullopt;
  return std::all_of(payload.begin(), payload.end(),
                     [](const CollectivePayload& each) { return each.verified(); });
}

Folding folding_for(const Settings& settings, std::int64_t calls) {
  constexpr std::int64_t max_stepwise_calls = 16;
  Folding folding = settings.folding().shared_among(static_cast<double>(calls));
  if (folding.detail == Detail::automatic && calls > max_stepwise_calls)
    folding.detail = Detail::folded;
  return folding;
}

CollectiveGroups::CollectiveGroups(const WorkloadContext& context,
                                   const std::vector<RankBinding>& bindings, JobOptions options,
                                   std::optional<Subgroups> subgroups, const spec::Value& value)
    : context_(context),
      job_(context.hardware, bindings,
           for_subgroups(std::move(options), bindings.size(), subgroups)),
      group_of_(job_.size()) {
  require_connected(context, job_.threads().bindings(), value);
  for (std::vector<RankId>& ranks :
       subgroups.value_or(Subgroups{job_.size()}).split(job_.size(), value["subgroups"])) {
    for (const RankId rank : ranks) group_of_[rank] = groups_.size();
    groups_.push_back(&job_.subgroup(std::move(ranks)));
    groups_.back()->limit_lead();
  }
}

Bytes CollectiveGroups::bytes_sent() const {
  Bytes total;
  for (const Communicator* group : groups_) total += group->bytes_sent();
  return total;
}

void CollectiveGroups::use(const MscclAlgorithm& algorithm) {
  custom_ = &algorithm;
  const JobOptions& options = job_.options();
  for (Communicator*& group : groups_) {
    const std::span<const RankId> ranks = group->ranks();
    group = &custom_groups_.emplace_back(job_.threads(), std::vector(ranks.begin(), ranks.end()),
                                         group->context(),
                                         make_msccl_planner(context_.hardware, options.library.nccl,
                                                            algorithm, gpus_of(job_, ranks)),
                                         options.stream, options.folding);
  }
}

PlannedCollective CollectiveGroups::plan(const CollectiveKeys& keys, std::optional<Bytes> wanted,
                                         const spec::Value& value, const spec::Value& size_place) {
  if (keys.call.root >= group_size()) {
    value["root"].fail(
        fmt::format("there are {}; use 0 to {}", counted(group_size(), "rank"), group_size() - 1));
  }
  if (keys.launch == HostLaunch::single_thread) {
    std::set<NodeId> nodes;
    for (const RankBinding& binding : job_.threads().bindings()) nodes.insert(binding.node);
    context_.refuse_unless(value["launch"], std::ssize(nodes) < job_.size(),
                           "each node has only one rank");
  }
  Call call = keys.call_for(wanted.value_or(Bytes(0)), group_size());
  if (keys.counts)
    call = with_counts(call, keys.counts, wanted, group_size(), context_.settings.seed);
  const Bytes size = wanted.value_or(call.bytes());
  if (custom_ != nullptr) call.count = ceil_div(call.count, custom_->chunks) * custom_->chunks;
  const Choice choice = at_place(value["algorithm"] ? value["algorithm"] : value, [&] {
    for (Communicator* group : std::span(groups_).subspan(1)) group->choose(call);
    return groups_[0]->choose(call);
  });
  // Messages in flight hold copies: few in a pipeline, and up to two more of everything otherwise.
  const bool demanded = context_.settings.payload == PayloadMode::real;
  const bool by_sends =
      custom_ == nullptr && find_algorithm(choice.algorithm, call.operation,
                                           job_.options().library.family == LibraryFamily::nccl)
                                    .channels == nullptr;
  const double copies = demanded && (choice.channels == 0 || by_sends) ? 3 : 1;
  Bytes memory = CollectivePayload::memory_for(call, group_size()) * (copies * job_.size());
  if (custom_ != nullptr)
    memory += call.bytes() * (1.0 * custom_->all_chunks() / custom_->chunks * job_.size());
  const bool real =
      runs_payload(context_, size_place, memory, choice.messages * std::ssize(groups_));
  if (call.bytes() != size && custom_ != nullptr) {
    context_.note(fmt::format("Sizes are rounded up to {} of whole elements.",
                              counted(custom_->chunks, "equal chunk")));
  } else if (call.bytes() != size && call.operation != Operation::barrier) {
    context_.note(
        "Sizes are rounded up to whole elements, and to equal blocks where the operation has "
        "them.");
  }
  if (context_.settings.detail == Detail::folded && !choice.folded) {
    context_.note(
        "Only NCCL's rings, trees and direct exchanges fold, and only at the fidelity of flows; "
        "other rows ran step by step.");
  }
  return {size, call, choice, launch_time(keys), real};
}

double CollectiveGroups::transfers_of(const PlannedCollective& planned) {
  if (planned.choice.folded) return 0;
  const LibraryModel& library = job_.options().library;
  // An offer, the bytes, and word of their arrival.
  constexpr double of_a_rendezvous = 3;
  const bool by_rendezvous = library.family == LibraryFamily::mpi && !job_.threads().is_ideal(0) &&
                             planned.call.bytes() / group_size() > library.mpi.eager_limit;
  return planned.choice.messages * static_cast<double>(groups_.size()) *
         (by_rendezvous ? of_a_rendezvous : 1);
}

void CollectiveGroups::check(const PlannedCollective& planned, const spec::Value& value) {
  if (fully_wired(context_, job_.threads().bindings(), job_.options().memory)) return;
  at_place(value, [&] {
    for (RankId rank = 0; rank < job_.size(); ++rank) join(rank, planned, {}, [] {});
    context_.hardware.engine().run();
  });
}

Duration CollectiveGroups::launch_time(const CollectiveKeys& keys) {
  const LibraryModel& library = job_.options().library;
  if (library.family != LibraryFamily::nccl) return {};
  int calls = keys.call.operation == Operation::sendrecv ? 2 : 1;
  if (is_alltoall(keys.call.operation)) calls = 2 * group_size();
  // The root, whose launch takes longest, has a call for each rank and one for its own block.
  if (has_root(keys.call.operation) && has_blocks(keys.call.operation)) calls = group_size() + 1;
  std::map<std::int64_t, Duration> by_thread;
  Duration longest;
  for (const RankBinding& binding : job_.threads().bindings()) {
    const DeviceModel& gpu = context_.hardware.machine().model(binding.gpu);
    if (gpu.kind != DeviceKind::gpu) continue;
    Duration& total = by_thread[keys.launch == HostLaunch::process ? binding.gpu : binding.node];
    total += gpu.gpu.launch_cost + library.nccl.call_cost * calls;
    longest = std::max(longest, total);
  }
  return longest;
}

DeviceId CollectiveGroups::buffer_place(RankId rank) {
  return job_.threads().binding(rank).place(job_.options().memory);
}

GroupPayloads CollectiveGroups::make_payload(const PlannedCollective& planned) {
  GroupPayloads payload;
  if (!planned.real) return payload;
  for (const Communicator* group : groups_) {
    std::vector<DeviceId> places;
    for (const RankId rank : group->ranks()) places.push_back(buffer_place(rank));
    payload.emplace_back(planned.call, places, true,
                         spec::mix(context_.settings.seed, payload.size()));
    if (custom_ != nullptr) payload.back().lay_out_for(*custom_);
  }
  return payload;
}

void CollectiveGroups::join(RankId rank, const PlannedCollective& planned,
                            const GroupPayloads& payload, Callback done) {
  Engine& engine = context_.hardware.engine();
  Communicator& group = *groups_[group_of_[rank]];
  const int group_rank = group.group_rank(rank);
  const Buffer bare{buffer_place(rank), planned.call.bytes()};
  const Callback part_done =
      after_all(2, [&engine, done = std::move(done)] { engine.after(Duration(0), done); });
  engine.after(planned.launch_time, part_done);
  group.join(
      group_rank, planned.call,
      payload.empty() ? MemberBuffers{bare, bare} : payload[group_of_[rank]].buffers(group_rank),
      part_done);
}

}  // namespace fabricast
