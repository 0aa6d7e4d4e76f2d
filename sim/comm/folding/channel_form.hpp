#pragma once

#include <functional>
#include <memory>

#include "sim/comm/algorithms/channel_times.hpp"
#include "sim/comm/folding/closed_form.hpp"

namespace fabricast {

/// The thread blocks at which the rings or trees of a graph begin, followed by the number of all.
std::vector<ThreadBlockId> channel_starts(const ChannelGraph& graph);

/// The closed form of rings or trees, each of which is one part. `find_loads` gives a load for each
/// of the `channel_starts`.
std::shared_ptr<ClosedForm> make_channel_form(ChannelTimes times, int ranks,
                                              std::function<ClosedForm::Loads(Rivals)> find_loads);

}  // namespace fabricast
