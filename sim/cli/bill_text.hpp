#pragma once

#include <string>

#include "models/spec/value.hpp"
#include "topologies/bill/bill.hpp"

namespace fabricast::cli {

/// Both are empty, but for the totals of the JSON, when there is nothing on the bill.
std::string bill_text(const Bill& bill);
spec::Json bill_json(const Bill& bill);

}  // namespace fabricast::cli
