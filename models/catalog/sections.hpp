#pragma once

#include "base/config/reference.hpp"

namespace fabricast {

/// The sections "link" and "device" of the schema and the reference.
spec::Section link_section();
spec::Section device_section();
spec::Section transport_section();

}  // namespace fabricast
