#include "sim/comm/nccl/channel_loads.hpp"

#include <algorithm>

#include "sim/comm/folding/channel_form.hpp"
#include "sim/comm/nccl/connector.hpp"
#include "sim/network/use_totals.hpp"

namespace fabricast {

ClosedForm::Loads channel_loads(const ChannelWork& work, Transport& transport, NetworkLoad* load) {
  const std::unique_ptr<Schedule> schedule = work.schedule();
  const ChannelSet::EdgeEnds ends = work.channels->edge_ends(work.used);
  const std::vector<ThreadBlockId> starts = channel_starts(*work.profile->graph);
  const Machine& machine = transport.hardware().machine();
  const bool is_ring = work.channels->ring_size() > 0;
  Connector connector(transport, work.channels_per_edge, load);
  connector.plan(*schedule, ends);
  auto loads = std::make_shared<std::vector<ClosedForm::Load>>(starts.size() - 1);
  auto edge = ends.begin();
  for (std::size_t channel = 0; channel < loads->size(); ++channel) {
    ClosedForm::Load& own = (*loads)[channel];
    UseTotals totals;
    for (; edge != ends.end() && edge->first < starts[channel + 1]; ++edge) {
      const Edge on_machine = schedule->edge(edge->first, edge->second);
      const Connector::Connected& alike = connector.next_or_alike(on_machine);
      const NodeShift shift =
          alike.node == no_node ? NodeShift()
                                : NodeShift(machine, alike.node, machine.node_of(on_machine.from));
      for (Use use : alike.uses) {
        if (use.weight <= 0) continue;
        use.resource = shift(use.resource);
        const std::uint32_t place = totals.add(use);
        if (is_ring) own.places.push_back(place);
      }
      if (is_ring) own.places_ends.push_back(static_cast<std::uint32_t>(own.places.size()));
    }
    own.uses = totals.take();
  }
  return loads;
}

}  // namespace fabricast
