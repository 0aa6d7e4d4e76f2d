#pragma once

#include "sim/comm/folding/closed_form.hpp"
#include "sim/comm/nccl/schedule.hpp"

namespace fabricast {

/// Connects the edges of a call on the present routes, and adds up what each ring or tree takes of
/// the machine. `load` is what the edges are routed around, and may be null.
ClosedForm::Loads channel_loads(const ChannelWork& work, Transport& transport, NetworkLoad* load);

}  // namespace fabricast
