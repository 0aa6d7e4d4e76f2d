#include "models/transformer/framework.hpp"

#include <fmt/core.h>

#include <array>

namespace fabricast::llm {
namespace {

constexpr auto use_names = std::to_array<spec::Named<FrameworkUse>>(
    {{"training", FrameworkUse::training}, {"inference", FrameworkUse::inference}});
constexpr auto selective_names = std::to_array<spec::Named<Selective>>(
    {{"attention", Selective::attention}, {"products", Selective::products}});

}  // namespace

void Framework::describe(spec::Fields& fields) {
  const auto add_time = [&](std::string_view key, Duration& time, std::string_view help) {
    fields.add(key, time, help).at_most(seconds(10));
  };
  const auto add_passes = [&](std::string_view key, double& passes, std::string_view help) {
    fields.add(key, passes, help).above(0).at_most(100);
  };
  const auto add_share = [&](std::string_view key, double& share, std::string_view help) {
    fields.add(key, share, help).above(0).at_most(1);
  };
  fields.add("use", use, use_names, "The workload that it serves").required();
  add_time("launch_time", launch_time, "The host's time for a kernel outside a CUDA graph");
  add_time("step_time", step_time, "The host's time in each step, during which the GPU idles");
  add_passes(
      "elementwise_passes", elementwise_passes,
      "The memory traffic of its norms, activations and casts, over that of one kernel each");
  add_passes("composite_passes", composite_passes,
             "A further such factor for RMS norms, rotary positions and gates");
  add_passes("routing_passes", routing_passes,
             "The traffic of sorting tokens by their experts, over that of one copy each way");
  fields
      .add("reserved_memory", reserved_memory,
           "What CUDA, NCCL and the other libraries take of a GPU's memory")
      .at_most(gibibytes(1024));
  if (use == FrameworkUse::training) {
    add_time("collective_launch_time", collective_launch_time, "The host's time for a collective");
    add_time("expert_launch_time", expert_launch_time,
             "What each further expert of a GPU adds to the host's time for a grouped product");
    add_passes("loss_passes", loss_passes, "How often the loss reads and writes the logits");
    fields.add("selective", selective, selective_names,
               "What selective recomputation repeats: the core of attention, or all else but for "
               "every second product");
    fields.add("fuses_accumulation", fuses_accumulation,
               "Whether a product adds its gradient to the sum over the microbatches by itself");
    fields.add("overlaps_tensor_gradients", overlaps_tensor_gradients,
               "Whether the backward pass runs tensor collectives beside products that do not need "
               "them, even without `tp_overlap`");
    return;
  }
  add_time("small_kernel_time", small_kernel_time,
           "The least time of an element-wise kernel in its CUDA graph");
  add_time("sequence_time", sequence_time, "What each sequence of a batch adds to `step_time`");
  add_time("request_time", request_time, "The time from a request's arrival to the scheduler");
  fields.add("batch_tokens", batch_tokens, "The default of `max_batch_tokens`")
      .at_least(1)
      .at_most(1 << 24);
  fields.add("page_tokens", page_tokens, "The tokens in one page of the cache")
      .at_least(1)
      .at_most(1 << 16);
  add_share("memory_share", memory_share, "The share of a GPU's memory that it uses");
  fields.add("custom_allreduce_limit", custom_allreduce_limit,
             "Up to this size, an all-reduce over NVLink uses its own kernels and not NCCL");
  add_time("transfer_layer_time", transfer_layer_time,
           "The host's time to post the transfer of one layer's cache");
  add_share("transfer_efficiency", transfer_efficiency,
            "The share of the links' rate that the pages of a cache reach");
  fields.add("overlaps_transfer", overlaps_transfer,
             "Whether the cache of each chunk of a prompt goes to the decode pool while the next "
             "chunk is computed");
}

Framework read_framework(const Parts& parts, const spec::Value& value, FrameworkUse use) {
  const std::string_view fallback = use == FrameworkUse::training ? "megatron" : "trtllm";
  const Part part = parts.resolve(value, PartClass::framework, fallback);
  auto framework = spec::read<Framework>(part.definition);
  framework.name = part.name;
  if (framework.use != use) {
    value.fail(fmt::format(R"({} is for {}; name a framework for {}, such as "{}")",
                           spec::in_quotes(part.name), spec::name_of(use_names, framework.use),
                           spec::name_of(use_names, use), fallback));
  }
  return framework;
}

spec::Section framework_section() {
  spec::Section section{.name = "framework",
                        .title = "Framework",
                        .help = "The software that runs a language model.",
                        .is_part = true};
  for (const auto& [name, use] : use_names) {
    section.variants.push_back(
        {"use", std::string(name), fmt::format("A framework for the workload `{}`.", name),
         [use = use](spec::Fields& fields) { Framework{.use = use}.describe(fields); }});
  }
  return section;
}

}  // namespace fabricast::llm
