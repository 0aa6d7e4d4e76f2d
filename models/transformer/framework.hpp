#pragma once

#include <string>

#include "base/config/fields.hpp"
#include "base/config/reference.hpp"
#include "models/catalog/parts.hpp"

namespace fabricast::llm {

enum class FrameworkUse { training, inference };
/// What `selective` recomputation repeats.
enum class Selective { attention, products };

/// The software that launches a model's kernels. Only the members for its `use` are declared.
struct Framework {
  std::string name;
  FrameworkUse use = FrameworkUse::training;
  Duration launch_time;  ///< The host's time for one kernel that is not in a CUDA graph.
  Duration step_time;    ///< The host's time in each step, during which the GPU idles.
  double elementwise_passes = 1;
  double composite_passes = 1;
  double routing_passes = 1;
  Bytes reserved_memory;

  // For training.
  Duration collective_launch_time;
  Duration expert_launch_time;
  double loss_passes = 1;
  Selective selective = Selective::attention;
  bool fuses_accumulation = true;
  bool overlaps_tensor_gradients = true;

  // For inference.
  Duration small_kernel_time;
  Duration sequence_time;
  Duration request_time;
  int batch_tokens = 8192;
  int page_tokens = 16;
  double memory_share = 0.9;
  Bytes custom_allreduce_limit;
  Duration transfer_layer_time;
  double transfer_efficiency = 1;
  bool overlaps_transfer = false;

  void describe(spec::Fields& fields);
};

/// `value` is a name or a definition. If it is absent, the default for this use is taken.
Framework read_framework(const Parts& parts, const spec::Value& value, FrameworkUse use);
spec::Section framework_section();

}  // namespace fabricast::llm
