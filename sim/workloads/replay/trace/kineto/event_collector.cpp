#include "sim/workloads/replay/trace/kineto/event_collector.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sim/workloads/framework/rank_mapping.hpp"

namespace fabricast::kineto {
namespace {

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// By the names of `c10::ScalarType`, and by those of C++ that labels have.
std::optional<Bytes> element_bytes(std::string_view type) {
  static const std::map<std::string_view, int> sizes{
      {"bool", 1},           {"byte", 1},
      {"char", 1},           {"signedchar", 1},
      {"unsignedchar", 1},   {"qint8", 1},
      {"quint8", 1},         {"half", 2},
      {"bfloat16", 2},       {"short", 2},
      {"shortint", 2},       {"uint16", 2},
      {"float", 4},          {"int", 4},
      {"uint32", 4},         {"complexhalf", 4},
      {"double", 8},         {"long", 8},
      {"longint", 8},        {"uint64", 8},
      {"complexfloat", 8},   {"complex<float>", 8},
      {"complexdouble", 16}, {"complex<double>", 16}};
  if (type.starts_with("c10::")) type.remove_prefix(5);
  const std::string name = spec::folded(type);
  if (name.starts_with("float8") || name.starts_with("float4")) return Bytes(1);
  const auto found = sizes.find(name);
  return found == sizes.end() ? std::nullopt : std::optional(Bytes(found->second));
}

std::optional<Bytes> tensor_bytes(std::optional<double> elements, std::string_view type) {
  const std::optional<Bytes> element = element_bytes(type);
  if (!element || !elements) return std::nullopt;
  if (*elements * element->as_double() > max_task_bytes.as_double())
    throw InputError("its message has more than 1 PiB; check the number of elements");
  return *element * *elements;
}

/// The numbers of a list, up to the first thing that is none, such as "...".
std::vector<double> leading_numbers(std::string_view list) {
  std::vector<double> numbers;
  for (const std::string_view word : spec::split(list, "[], ")) {
    const auto number = spec::parse_number<double>(word, 0, 1e18);
    if (!number) break;
    numbers.push_back(*number);
  }
  return numbers;
}

CommCall comm_call_in(const EventFields& event) {
  CommCall call;
  call.name = event.text("Collective name");
  call.input = tensor_bytes(event.whole<double>("In msg nelems"), event.text("dtype"));
  call.output = tensor_bytes(event.whole<double>("Out msg nelems"), event.text("dtype"));
  call.group = event.text("Process Group Name");
  if (call.group.empty()) call.group = event.text("Process Group ID");
  call.group_size = event.whole<int>("Group size", max_ranks).value_or(0);
  call.members = ranks_in(event.text("Process Group Ranks"), call.group_size);
  const auto first = event.whole<int>("Global rank start", max_ranks);
  const auto stride = event.whole<int>("Global rank stride", max_ranks);
  if (call.members.empty() && first && stride.value_or(0) > 0 && call.group_size > 1)
    call.members = ranks_in(fmt::format("{}, {}, ...", *first, *first + *stride), call.group_size);
  call.has_cut_splits = contains(event.text("In split size"), "...");
  if (!call.has_cut_splits) call.splits = leading_numbers(event.text("In split size"));
  call.peer = event.whole<RankId>(call.name == "send" ? "Dst Rank" : "Src Rank", max_ranks - 1);
  call.group_rank = event.whole<RankId>("Rank");
  call.sequence = event.whole("Seq").value_or(0);
  return call;
}

/// With `record_shapes`, a label has the shapes of the call's input tensors.
CommCall label_in(const EventFields& event) {
  CommCall call;
  call.name = event.text("name").substr(std::size("nccl:") - 1);
  const std::vector<std::string_view> types = spec::split(event.text("Input type"), "[],");
  std::string_view shapes = event.text("Input Dims");
  for (const std::string_view type : types) {
    const std::size_t end = shapes.find(']');
    if (end == std::string_view::npos) break;
    double elements = 1;
    for (const double length : leading_numbers(shapes.substr(0, end)))
      elements = std::min(1e18, elements * length);
    shapes.remove_prefix(end + 1);
    if (const auto size = tensor_bytes(elements, type))
      call.input = std::min(max_task_bytes, call.input.value_or(Bytes(0)) + *size);
  }
  return call;
}

/// It is empty for a call that neither starts work on the GPU nor waits for any.
std::optional<RuntimeCall::Kind> runtime_kind(std::string_view name) {
  if (contains(name, "StreamWaitEvent")) return RuntimeCall::stream_wait;
  if (contains(name, "StreamSynchronize")) return RuntimeCall::stream_sync;
  if (contains(name, "EventSynchronize")) return RuntimeCall::event_sync;
  if (contains(name, "Synchronize") || name.ends_with("Free")) return RuntimeCall::device_sync;
  if (contains(name, "Memcpy") && !contains(name, "Async")) return RuntimeCall::blocking_copy;
  if (contains(name, "Launch") || contains(name, "Memcpy") || contains(name, "Memset"))
    return RuntimeCall::launch;
  return std::nullopt;
}

/// A kernel that PyTorch launched for a collective is no computation, whatever its name.
KernelRole role_of(const EventFields& kernel) {
  const KernelRole role = role_of_kernel(kernel.text("name"));
  return role == KernelRole::compute && !kernel.text("Collective name").empty()
             ? KernelRole::other_communication
             : role;
}

}  // namespace

std::vector<RankId> ranks_in(std::string_view list, int size) {
  std::vector<double> ranks = leading_numbers(list);
  if (contains(list, "...")) {
    if (ranks.size() < 2) return {};
    const double stride = ranks[1] - ranks[0];
    if (std::ranges::adjacent_find(ranks, [&](double a, double b) { return b - a != stride; }) !=
        ranks.end())
      return {};
    while (std::ssize(ranks) < size) ranks.push_back(ranks.back() + stride);
    const std::vector<double> last = leading_numbers(list.substr(list.rfind('.') + 1));
    if (size == 0 || (!last.empty() && last.back() != ranks.back())) return {};
  }
  std::vector<RankId> members;
  members.reserve(ranks.size());
  for (const double rank : ranks) {
    if (rank < 0 || rank >= max_ranks)
      throw InputError(fmt::format("a process group has rank {}; check its list", rank));
    members.push_back(static_cast<RankId>(rank));
  }
  return members;
}

void EventCollector::add(const EventFields& event) {
  for (const std::string_view key : {"ph", "cat"}) {
    if (contains(event.text(key), "?"))
      throw InputError(fmt::format(R"(its "{}" is not ASCII; export the trace again)", key));
  }
  if (event.text("ph") != "X") return;
  if (!has_time_) profile_.first_event_ns = event.nanoseconds_in("ts");
  has_time_ = true;
  // The names with capitals are those of PyTorch 1.
  const std::string_view category = event.text("cat");
  const auto is = [&](auto... names) { return ((category == names) || ...); };
  if (is("kernel", "Kernel")) return add_activity(event, role_of(event));
  if (is("gpu_memcpy", "gpu_memset", "Memcpy", "Memset")) {
    const bool to_peer = contains(event.text("name"), "PtoP");
    return add_activity(event, to_peer ? KernelRole::other_communication : KernelRole::compute);
  }
  if (is("cuda_runtime", "cuda_driver", "Runtime")) return add_runtime_call(event);
  if (is("cpu_op", "user_annotation", "Operator")) return add_operator(event);
  if (is("cuda_sync")) add_sync(event);
}

Interval EventCollector::interval_of(const EventFields& event) const {
  const std::int64_t most = longest_recorded_time.count() / 1000;
  const std::int64_t start = event.nanoseconds_in("ts") - profile_.first_event_ns;
  const std::int64_t length = event.nanoseconds_in("dur");
  if (length < 0 || length > most || std::abs(start) > most) {
    throw InputError(
        R"(its "dur" is negative, or it reaches over 11 days from the first event; check it)");
  }
  return {Duration(1000 * start), Duration(1000 * (start + length))};
}

int EventCollector::stream_of(const EventFields& event, std::string_view key) {
  const std::string_view number = event.text(key);
  if (number.empty() || number == "-1" || number == "4294967295") return -1;
  const auto [entry, is_new] = streams_.try_emplace(fmt::format("{}/{}", event.text("pid"), number),
                                                    static_cast<int>(streams_.size()));
  if (is_new) profile_.streams.push_back("stream " + printable_name(number));
  return entry->second;
}

void EventCollector::add_activity(const EventFields& event, KernelRole role) {
  if (std::ssize(profile_.activities) == max_recorded_tasks)
    throw InputError("the file has too many kernels; record fewer steps");
  GpuActivity activity{interval_of(event), printable_name(event.text("name"))};
  activity.stream = stream_of(event, event.text("stream").empty() ? "tid" : "stream");
  if (activity.stream < 0) throw InputError(R"(it names no stream; give it a "stream")");
  activity.correlation = event.whole("correlation").value_or(0);
  activity.role = role;
  activity.is_pageable_copy = contains(activity.name, "Pageable");
  if (role == KernelRole::nccl && !event.text("Collective name").empty())
    activity.calls.push_back(comm_call_in(event));
  profile_.activities.push_back(std::move(activity));
}

void EventCollector::add_runtime_call(const EventFields& event) {
  const auto kind = runtime_kind(event.text("name"));
  if (!kind) return;
  profile_.runtime_calls.push_back(
      {interval_of(event), *kind, thread_of(event), event.whole("correlation").value_or(0)});
}

void EventCollector::add_operator(const EventFields& event) {
  const std::string_view name = event.text("name");
  const std::string_view call = event.text("Collective name");
  if (name.starts_with("gloo:")) ++profile_.gloo_calls;
  if (name.starts_with("c10d::")) profile_.issuing.push_back(interval_of(event));
  const bool is_label = name.starts_with("nccl:");
  if (!is_label && (name != "record_param_comms" || call.empty() || call == "wait")) return;
  CommCall made = is_label ? label_in(event) : comm_call_in(event);
  static_cast<Interval&>(made) = profile_.issuing.emplace_back(interval_of(event));
  made.thread = thread_of(event);
  (is_label ? profile_.labels : profile_.comm_calls).push_back(std::move(made));
}

void EventCollector::add_sync(const EventFields& event) {
  const auto record = event.whole("wait_on_cuda_event_record_corr_id");
  profile_.syncs[event.whole("correlation").value_or(0)] = {
      stream_of(event, "stream"), record ? stream_of(event, "wait_on_stream") : -1,
      record.value_or(0)};
}

std::int64_t EventCollector::thread_of(const EventFields& event) {
  return threads_.number_of(std::string(event.text("tid")));
}

}  // namespace fabricast::kineto
