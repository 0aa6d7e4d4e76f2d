#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sim/network/causes.hpp"
#include "sim/workloads/framework/table.hpp"
#include "topologies/graph/machine.hpp"

// What the validation set says of a prediction. `./dev fit` writes the JSON files of this
// folder.
namespace fabricast {

/// One of those files, which are compiled into the program.
spec::Value fit_record(std::string_view file);

/// The kind of prediction that a row is, such as "small-many-nodes". Different mechanisms decide
/// each kind, so each has its own errors. It is empty for a workload that no measurement can match.
std::string_view kind_of_row(std::string_view workload, const Table& table, std::size_t row,
                             bool used_network);

/// The mechanisms of a finished run that need measurements of their own, each as a phrase such as
/// "a torus network". `technologies` names the links that carried anything.
std::vector<std::string> mechanisms_of(const spec::Value& scenario, const Machine& machine,
                                       std::span<const std::string> technologies,
                                       std::span<const TimeShare> critical_path);
/// Those of the mechanisms that no series of the validation set has.
std::vector<std::string> unmeasured_among(std::vector<std::string> mechanisms);

/// Gives the rows of a collective, a transfer or a GEMM the column `uncertainty`, which is empty
/// unless `is_measured`.
void add_uncertainty(std::string_view workload, bool used_network, bool is_measured, Table& table);
/// The uncertainty of the kind of prediction that is surest.
double least_uncertainty();

}  // namespace fabricast
