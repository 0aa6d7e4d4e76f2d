#include "models/links/link_model.hpp"

#include "base/config/fields.hpp"

namespace fabricast {

void LinkModel::describe(spec::Fields& fields) {
  constexpr double smallest_share = 0.001;
  fields.add("family", family, link_family_names, "The technology");
  fields.add("lanes", lanes, "Lanes in each direction").at_least(1).at_most(4096);
  fields.add("lane_rate", lane_rate, "The rate of one lane on the wire, before decoding");
  fields.add("coding", coding, "Data bits for each line bit").at_least(smallest_share).at_most(1);
  fields.add("bandwidth", bandwidth,
             "The rate of one direction after decoding, in place of lanes, lane_rate and coding");
  fields.add("efficiency", efficiency, "What flits, credits and acknowledgements leave to packets")
      .at_least(smallest_share)
      .at_most(1);
  fields.add("max_payload", framing.max_payload, "The most data in one packet; 0 for no packets");
  // With this bound, the wire bytes of the largest message fit 64 bits.
  fields.add("header", framing.header, "What each packet adds to its data").at_most(kibibytes(4));
  fields.add("latency", latency, "One way: the cable, and the coding at both ends")
      .at_most(longest_latency);
  fields.add("flit", flit, cxl_flit_names, "How the messages of loads and stores share slots");
  fields
      .add("max_requests", max_requests,
           "Loads and stores that one processor can have in flight across it; 0 for no limit")
      .at_least(0);
  fields.add("adaptive_routing", adaptive_routing,
             "Whether `auto` routing is adaptive on this link; by default it is on InfiniBand of "
             "200 Gb/s and more");
  fields.add("transport", transport,
             "The network's `transport` by default; otherwise that is `roce` on Ethernet and "
             "`infiniband` on all else");
  fields
      .add("loss_rate", loss_rate,
           "With packets, the part of them that a cable of the network corrupts")
      .at_least(0)
      .at_most(0.5);
}

LinkModel read_link(const spec::Value& definition) {
  auto link = spec::read<LinkModel>(definition);
  for (const char* key : {"lanes", "lane_rate", "coding"}) {
    if (link.bandwidth && definition[key]) {
      definition[key].fail(
          R"(has no effect beside "bandwidth"; give either "bandwidth" or "lane_rate")");
    }
  }
  if (!link.bandwidth && !definition["lane_rate"]) {
    definition.fail(R"(the link has no rate; give "bandwidth" or "lane_rate", or "extends")");
  }
  if (link.framing.header > Bytes(0) && !definition["max_payload"]) {
    definition["header"].fail(R"(a header needs packets; give "max_payload" too)");
  }
  return link;
}

}  // namespace fabricast
