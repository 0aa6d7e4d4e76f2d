#include "sim/ops/kernel_sequence.hpp"

#include <algorithm>
#include <utility>

#include "sim/comm/folding/closed_form.hpp"
#include "sim/network/flow/bulk_flows.hpp"

namespace fabricast::ops {
namespace {

/// Whatever has just needed the GPUs is likely to need them again.
constexpr int steps_after_conflict = 32;

void raise_to(std::vector<Use>& peaks, std::span<const Use> uses, Bandwidth rate) {
  for (const Use& use : uses) {
    auto peak = std::ranges::find(peaks, use.resource, &Use::resource);
    if (peak == peaks.end()) peak = peaks.insert(peak, {.resource = use.resource, .weight = 0});
    peak->weight = std::max(peak->weight, use.weight * rate.count());
  }
}

}  // namespace

KernelSequence::KernelSequence(Hardware& hardware, std::span<const RankBinding> ranks,
                               ProcessGroup* group)
    : hardware_(hardware), engine_(hardware.engine()), ranks_(ranks), group_(group) {
  for (const RankBinding& rank : ranks) gpus_.push_back(&hardware.gpu(rank.gpu));
}

void KernelSequence::prepare(Operation operation, Bytes size) {
  if (collective_of({{}, operation, size}) != nullptr) return;
  std::shared_ptr<FoldedPlan> plan = group_->folded_plan(operation, size);
  can_fold_ = can_fold_ && plan;
  collectives_.push_back({operation, size, std::move(plan)});
}

void KernelSequence::follow_routes() {
  const std::uint64_t version = hardware_.routes().version();
  if (std::exchange(routes_version_, version) == version) return;
  const ResourceId memory_0 = memory_of(hardware_.machine(), 0);
  peak_uses_.clear();
  free_when_beside_.reset();
  for (Collective& each : collectives_) {
    each.form = each.plan->closed_form();
    each.time = each.plan->before + each.form->time() + each.plan->after;
    each.channels = each.plan->choice.channels;
    each.in_kernel = (each.plan->before + each.plan->after) / each.time;
    each.memory_load = {};
    const ClosedForm::Totals& totals = each.form->totals();
    for (const Use& use : totals.uses) {
      if (std::ranges::count(ranks_, use.resource - memory_0, &RankBinding::gpu) == 0) continue;
      const double bytes = use.weight * totals.bytes_per_edge / totals.payload_share;
      each.memory_load = std::max(each.memory_load, Bandwidth(bytes / in_seconds(each.time)));
    }
    raise_to(peak_uses_, totals.uses, totals.peak_rate / totals.payload_share);
  }
  // A fault would have to find the reservation on the very stripe that it changes.
  if (hardware_.faults().any()) return;
  const std::span<const Use> binding = hardware_.network().bulk_flows()->binding(peak_uses_);
  peak_uses_ = std::vector(binding.begin(), binding.end());
}

void KernelSequence::run(std::span<const KernelStep> steps, Callback done) {
  steps_ = steps;
  next_ = 0;
  done_ = std::move(done);
  proceed();
}

void KernelSequence::proceed() {
  if (next_ == steps_.size()) return std::exchange(done_, {})();
  since_ = engine_.now();
  if (steps_to_simulate_ == 0 && reserve()) return await_end();
  steps_to_simulate_ = std::max(0, steps_to_simulate_ - 1);
  simulate_step();
}

void KernelSequence::simulate_step() {
  const KernelStep& step = steps_[next_];
  const KernelTime kernel = kernel_of(next_);
  kernel_left_.reset();
  const Bytes size = step.size * std::exchange(collective_left_, 1);
  const bool communicates = step.collective && size > Bytes(0);
  longest_kernel_ = {};
  if (communicates) {
    ++running_parts_;
    group_->join(*step.collective, size, [this] { end_part_of_step(); });
  }
  if (communicates && kernel.total == Duration(0)) return;
  for (Gpu* gpu : gpus_) {
    ++running_parts_;
    gpu->execute(kernel, [this, gpu, lost_before = gpu->time_lost()] {
      const Duration lost = gpu->time_lost() - lost_before;
      longest_kernel_ = std::max(longest_kernel_, engine_.now() - since_ - lost);
      end_part_of_step();
    });
  }
}

void KernelSequence::end_part_of_step() {
  if (--running_parts_ > 0) return;
  times_.compute += longest_kernel_;
  (steps_[next_++].collective ? times_.collectives : times_.lost) +=
      engine_.now() - since_ - longest_kernel_;
  proceed();
}

/// Whatever has evicted it at this instant may be yet to take the links.
bool KernelSequence::reserve_links() {
  if (links_lost_ == engine_.now()) return false;
  follow_routes();
  Reservations& reservations = *hardware_.network().reservations();
  Reservations::Request request{
      .uses = peak_uses_, .owner = this, .peak = Bandwidth(1), .evicted = [this] {
        links_.reset();
        links_lost_ = engine_.now();
        give_way();
      }};
  if (!reservations.has_room(request)) return false;
  links_ = reservations.reserve(std::move(request));
  return true;
}

/// Without the links, it folds only the kernels before the next collective.
bool KernelSequence::reserve() {
  if (!can_fold_ || !std::ranges::all_of(gpus_, &Gpu::can_reserve)) return false;
  end_ = next_;
  while (end_ < steps_.size() && !steps_[end_].collective) ++end_;
  if (end_ < steps_.size() && reserve_links()) end_ = steps_.size();
  if (end_ == next_) return false;
  const Faults& faults = hardware_.faults();
  for (Gpu* gpu : gpus_) gpu->reserve(*this);
  slowdown_ = faults.any() ? 0 : 1;
  next_fault_.reset();
  for (const RankBinding& rank : faults.any() ? ranks_ : ranks_.first(0)) {
    faults.require_up(rank.gpu, engine_.now());
    slowdown_ = std::max(slowdown_, 1 / faults.speed_now(rank.gpu));
    if (const auto fault = faults.next_fault(rank.gpu))
      next_fault_ = std::min(*fault, next_fault_.value_or(*fault));
  }
  critical_path_ = engine_.critical_path();
  return true;
}

KernelSequence::Collective* KernelSequence::collective_of(const KernelStep& step) {
  if (!step.collective) return nullptr;
  const auto found = std::ranges::find_if(collectives_, [&](const Collective& each) {
    return each.operation == step.collective && each.size == step.size;
  });
  return found == collectives_.end() ? nullptr : &*found;
}

void KernelSequence::update_shares() {
  const auto least = [this](int more_blocks, Bandwidth more_load) {
    FreeShares shares;
    for (const Gpu* gpu : gpus_) {
      const FreeShares own = gpu->free_shares(more_blocks, more_load);
      shares = {std::min(shares.multiprocessors, own.multiprocessors),
                std::min(shares.memory, own.memory)};
    }
    return shares;
  };
  free_ = least(0, {});
  if (!links_ || std::exchange(free_when_beside_, free_) == free_) return;
  for (Collective& each : collectives_) each.beside = least(each.channels, each.memory_load);
}

KernelTime KernelSequence::kernel_of(std::size_t index) const {
  const KernelTime& whole = steps_[index].kernel;
  return index == next_ && kernel_left_ ? KernelTime(*kernel_left_, whole.memory_bound) : whole;
}

KernelSequence::Remainder KernelSequence::remainder(std::size_t index,
                                                    const Collective* collective) const {
  const KernelTime kernel = kernel_of(index);
  Remainder left{.kernel = slowdown_ == 1 ? kernel.total : kernel.total * slowdown_,
                 .speed = free_.speed_of(kernel)};
  if (collective == nullptr) return left;
  left.collective = index == next_ ? collective->time * collective_left_ : collective->time;
  left.speed_beside = collective->beside.speed_of(kernel);
  return left;
}

Duration KernelSequence::Remainder::time() const {
  if (kernel == Duration(0)) return collective;
  const Duration after = std::max(Duration(0), kernel - collective * speed_beside);
  return collective + (speed == 1 ? after : after / speed);
}

Duration KernelSequence::Remainder::work_within(Duration elapsed) const {
  const Duration beside = std::min(elapsed, collective);
  return std::min(kernel, beside * speed_beside + (elapsed - beside) * speed);
}

void KernelSequence::await_end() {
  update_shares();
  Duration expected;
  // The sum stops short where it could overflow, and the wait is then repeated.
  for (std::size_t index = next_; index < end_ && expected < seconds(1e5); ++index)
    expected += remainder(index, collective_of(steps_[index])).time();
  const Time end = engine_.now() + expected;
  alarm_.set(std::min(end, next_fault_.value_or(end)));
}

void KernelSequence::check_end() {
  advance();
  if (next_ < end_ && next_fault_ != engine_.now()) return await_end();
  end_reservation();
  proceed();
}

/// If the kernels are slowed now, the change may bring their end forward.
void KernelSequence::catch_up() {
  if (since_ != engine_.now()) advance();
  if (free_.multiprocessors < 1 || free_.memory < 1) alarm_.set(engine_.now());
}

/// Accounts for the steps that have run since it last did so.
void KernelSequence::advance() {
  Duration elapsed = engine_.now() - std::exchange(since_, engine_.now());
  update_shares();
  for (; next_ < end_; ++next_, collective_left_ = 1, kernel_left_.reset()) {
    Collective* collective = collective_of(steps_[next_]);
    const Remainder left = remainder(next_, collective);
    const Duration whole = left.time();
    const Duration spent = std::min(whole, elapsed);
    const Duration work = spent == whole ? left.kernel : left.work_within(spent);
    elapsed -= spent;
    times_.compute += work;
    (collective != nullptr ? times_.collectives : times_.lost) += spent - work;
    if (collective != nullptr) {
      const double share =
          collective_left_ * (spent < left.collective ? spent / left.collective : 1);
      collective_left_ -= share;
      collective->runs += share;
      collective->exposed += spent - work;
    }
    if (spent == whole) continue;
    kernel_left_ = (left.kernel - work) / slowdown_;
    return;
  }
  times_.compute += elapsed;
}

void KernelSequence::evict() {
  steps_to_simulate_ = steps_after_conflict;
  give_way();
}

void KernelSequence::give_way() {
  const CriticalPath of_evictor = engine_.critical_path();
  if (since_ != engine_.now()) advance();
  end_reservation();
  proceed();
  engine_.adopt(of_evictor);
}

/// Counts the bytes of the collectives that were not sent, and puts the time on the critical path.
void KernelSequence::end_reservation() {
  alarm_.cancel();
  for (Gpu* gpu : gpus_) gpu->end_reservation();
  Network& network = hardware_.network();
  if (links_) network.reservations()->release(*std::exchange(links_, {}));
  for (Collective& each : collectives_) {
    if (each.runs == 0) continue;
    const ClosedForm::Totals& totals = each.form->totals();
    const double payload = totals.bytes_per_edge * std::exchange(each.runs, 0);
    network.count(totals.uses, payload / totals.payload_share, payload);
    const Duration exposed = std::exchange(each.exposed, {});
    const Duration in_kernel = exposed * each.in_kernel;
    critical_path_.add({categories::software, in_kernel});
    critical_path_ =
        critical_path_.stretched_to(critical_path_.end() + (exposed - in_kernel), totals.causes);
  }
  critical_path_.add({categories::compute, engine_.now() - critical_path_.end()});
  engine_.adopt(std::move(critical_path_));
}

}  // namespace fabricast::ops
