#pragma once

#include <string>
#include <vector>

#include "sim/study/sweep/findings.hpp"

namespace fabricast {

/// The ranking as a table for people, with its headings. It leaves out columns that say nothing.
struct RankingTable {
  std::vector<std::vector<std::string>> lines;
  std::string alignment;  ///< For each column, < for the left or > for the right.
};

RankingTable ranking_table(const SweepFindings& findings, std::size_t max_rows);

}  // namespace fabricast
