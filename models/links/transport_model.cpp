#include "models/links/transport_model.hpp"

#include "base/config/fields.hpp"
#include "models/links/link_model.hpp"

namespace fabricast {
namespace {

constexpr auto flow_control_names = std::to_array<spec::Named<FlowControl>>(
    {{"credits", FlowControl::credits}, {"pfc", FlowControl::pfc}, {"none", FlowControl::none}});
constexpr auto when_full_names =
    std::to_array<spec::Named<WhenFull>>({{"drop", WhenFull::drop}, {"trim", WhenFull::trim}});
constexpr auto recovery_names = std::to_array<spec::Named<Recovery>>(
    {{"go-back-n", Recovery::go_back_n}, {"selective", Recovery::selective}});

template <class Target>
void add_period(spec::Fields& fields, std::string_view key, Target& target, std::string_view help) {
  fields.add(key, target, help).at_least(nanoseconds(100)).at_most(longest_latency);
}

void add_share(spec::Fields& fields, std::string_view key, double& target, std::string_view help) {
  constexpr double least = 1e-6;
  fields.add(key, target, help).at_least(least).at_most(1);
}

}  // namespace

void IbControlModel::describe(spec::Fields& fields) {
  constexpr int largest_index = 1023;
  fields
      .add("increase", increase,
           "What each echo of a mark adds to the gap between packets, in quarters of a packet")
      .at_least(1)
      .at_most(largest_index);
  fields.add("limit", limit, "The longest such gap").at_least(1).at_most(largest_index);
  add_period(fields, "timer", timer,
             "The time in which the gap shrinks by one quarter of a packet");
  add_share(fields, "marking_probability", marking_probability,
            "The part of its packets that a congested port marks");
}

void DcqcnModel::describe(spec::Fields& fields) {
  add_share(fields, "gain", gain,
            "g, the weight of the latest period in the estimate of congestion");
  add_period(fields, "alpha_period", alpha_period, "How often that estimate decays");
  fields
      .add("notification_gap", notification_gap, "The least time between two CNPs to a queue pair")
      .at_most(longest_latency);
  add_period(fields, "timer", timer, "The time between two increases of the rate");
  fields.add("byte_counter", byte_counter, "The bytes sent between two further increases")
      .at_least(kibibytes(1));
  fields
      .add("fast_recovery", fast_recovery,
           "F, the increases that only return towards the last rate")
      .at_least(0);
  add_share(fields, "additive_step", additive_step,
            "What a later increase adds, as a part of the line rate");
  add_share(fields, "hyper_step", hyper_step,
            "The same once both the timer and the byte counter have passed F");
}

void HpccModel::describe(spec::Fields& fields) {
  fields.add("utilization", utilization, "The load at which senders hold the fullest link")
      .at_least(0.1)
      .at_most(1);
  add_share(fields, "additive_step", additive_step,
            "What a round trip adds to the rate, as a part of the line rate");
  fields
      .add("max_stage", max_stage,
           "Additive steps in a row, after which the rate jumps to what is free")
      .at_least(0);
  fields.add("telemetry", telemetry, "What the switches' stamps add to each packet")
      .at_most(kibibytes(1));
}

void NsccModel::describe(spec::Fields& fields) {
  add_period(fields, "target_delay", target_delay,
             "The queueing delay that senders aim at; by default the network's round trip, or "
             "three quarters of it with trimming");
  add_share(fields, "decrease", decrease,
            "How much of the excess delay a round trip takes off the window");
}

void RcccModel::describe(spec::Fields& fields) {
  fields.add("grant", grant, "What a receiver allows one sender at a time")
      .at_least(kibibytes(1))
      .at_most(mebibytes(16));
  fields.add("rate", rate, "The part of its line rate at which it grants")
      .at_least(0.01)
      .at_most(1);
}

void TransportModel::describe(spec::Fields& fields) {
  fields.add("congestion_control", congestion_control, congestion_algorithm_names,
             "What slows the senders");
  fields.add("flow_control", flow_control, flow_control_names,
             "What keeps a link from overfilling the buffer at its end");
  fields.add("when_full", when_full, when_full_names,
             "What a full queue does to a packet; `trim` passes its header on");
  fields.add("recovery", recovery, recovery_names,
             "How a loss is repaired; by default `selective` where routing reorders packets, and "
             "otherwise `go-back-n`");
  add_period(fields, "timeout", timeout,
             "When a packet that nobody has reported is sent again; by default 15 us and six times "
             "what a full queue takes");
  fields.add("ack_every", ack_every, "The most bytes that a receiver leaves unacknowledged")
      .above(Bytes(0))
      .at_most(gibibytes(1));
  fields
      .add("virtual_lanes", virtual_lanes,
           "Lanes of each traffic class. Packets move up through them, so that routes round a ring "
           "cannot deadlock")
      .at_least(1)
      .at_most(max_virtual_lanes);
  fields.add("nic_buffer", nic_buffer, "What a NIC holds of packets that its node has yet to take")
      .at_least(kibibytes(32))
      .at_most(gibibytes(1));
  add_period(fields, "flowlet_gap", flowlet_gap,
             "With `flowlet` routing, the pause after which a queue pair may change its path");
  fields.add("ib", ib, "The parameters of InfiniBand's congestion control");
  fields.add("dcqcn", dcqcn, "Those of DCQCN");
  fields.add("hpcc", hpcc, "Those of HPCC");
  fields.add("nscc", nscc, "Those of NSCC");
  fields.add("rccc", rccc, "Those of RCCC");
}

}  // namespace fabricast
