#include "sim/workloads/benchmarks/flows/size_distribution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>

#include "base/text.hpp"
#include "sim/workloads/benchmarks/flows/number_lines.hpp"

namespace fabricast {
namespace {

using SizePoints = std::vector<SizeDistribution::Point>;

// The figures are those of traffic_gen/ in Alibaba's High-Precision-Congestion-Control repository:
// WebSearch_distribution.txt, FbHdp_distribution.txt and AliStorage2019.txt.
constexpr auto web_search_sizes = std::to_array<SizeDistribution::Point>({{0, 0},
                                                                          {10e3, 15},
                                                                          {20e3, 20},
                                                                          {30e3, 30},
                                                                          {50e3, 40},
                                                                          {80e3, 53},
                                                                          {200e3, 60},
                                                                          {1e6, 70},
                                                                          {2e6, 80},
                                                                          {5e6, 90},
                                                                          {10e6, 97},
                                                                          {30e6, 100}});
constexpr auto hadoop_sizes = std::to_array<SizeDistribution::Point>(
    {{0, 0},     {100, 1},    {200, 2},    {300, 5},    {350, 15}, {400, 20},  {500, 30},
     {600, 40},  {700, 50},   {1e3, 60},   {2e3, 67},   {7e3, 70}, {30e3, 72}, {50e3, 82},
     {80e3, 87}, {120e3, 90}, {300e3, 95}, {1e6, 97.5}, {2e6, 99}, {10e6, 100}});
constexpr auto storage_sizes = std::to_array<SizeDistribution::Point>({{0, 0},
                                                                       {4e3, 22.93},
                                                                       {8e3, 69.21},
                                                                       {16e3, 80.61},
                                                                       {32e3, 90.47},
                                                                       {64e3, 93.53},
                                                                       {128e3, 96.77},
                                                                       {256e3, 97.53},
                                                                       {2e6, 100}});

constexpr auto built_in_distributions =
    std::to_array<spec::Named<std::span<const SizeDistribution::Point>>>(
        {{"web-search", web_search_sizes}, {"hadoop", hadoop_sizes}, {"storage", storage_sizes}});

/// Sizes under a heading such as "size (KB)" would silently be taken for bytes.
void refuse_other_unit(const NumberLines& lines) {
  for (const std::string_view word : spec::split(lines.line(), " \t,;|\"_/()[]")) {
    for (const char* unit : {"kb", "kib", "mb", "mib", "gb", "gib", "packets", "pkts"}) {
      if (spec::same_name(word, unit))
        lines.fail(fmt::format("the sizes seem to be in {}; give them in bytes", word));
    }
  }
}

SizePoints read_size_points(const InputFiles::File& file) {
  SizePoints points;
  NumberLines lines(file.text, file.path);
  while (lines.next()) {
    if (!lines.starts_with_number() && (points.empty() || points.back().percent == 100)) {
      if (points.empty()) refuse_other_unit(lines);
      continue;
    }
    if (lines.fields() != 2)
      lines.fail("a line needs a size in bytes and a cumulative percentage, as in 10000 15");
    const SizeDistribution::Point point{lines.size(0).as_double(), lines.real(1, "the percentage")};
    if (point.percent > 100) lines.fail("the percentage is above 100; put the size first");
    if (!points.empty() && point.bytes < points.back().bytes)
      lines.fail("the size is smaller than the one before; sort the lines by size");
    if (!points.empty() && point.percent < points.back().percent)
      lines.fail("the percentage falls; give that of all flows up to this size");
    points.push_back(point);
  }
  return points;
}

/// Makes the points run from 0% to 100%. Many papers' files give fractions, which end at 1.
void complete_size_points(SizePoints& points, const InputFiles::File& file,
                          const WorkloadContext& context) {
  if (points.empty() || points.back().bytes == 0) {
    throw InputError(
        file.path +
        ": there are no sizes; give lines of bytes and cumulative percent, as in 10000 15");
  }
  const double last = points.back().percent;
  const auto ends_at = [&](double whole) { return std::abs(last / whole - 1) < 1e-6; };
  if (!ends_at(100) && !ends_at(1)) {
    throw InputError(
        fmt::format("{}: the last percentage is {:g}; end at 100, or check that the file is whole",
                    file.path, last));
  }
  for (SizeDistribution::Point& point : points) point.percent = point.percent / last * 100;
  if (points[0].percent == 0) return;
  context.note(
      fmt::format("The distribution's first {0:g}% of flows are spread from 0 to {1:.0f} "
                  "bytes; if none is smaller, start it with the line \"{1:.0f} 0\".",
                  points[0].percent, points[0].bytes));
  points.insert(points.begin(), {0, 0});
}

}  // namespace

SizeDistribution::SizeDistribution(const spec::Value& name, const WorkloadContext& context) {
  const std::string text = name ? name.text() : std::string(built_in_distributions[0].name);
  for (const auto& [known, points] : built_in_distributions) {
    if (spec::same_name(text, known)) points_.assign(points.begin(), points.end());
  }
  if (!points_.empty()) return;
  std::error_code ignored;
  if (text.find_first_of("./") == std::string::npos &&
      !std::filesystem::exists(context.files.folder() / text, ignored)) {
    name.fail(fmt::format("{} is neither a distribution nor a file; {}", spec::in_quotes(text),
                          spec::suggest(text, spec::names_in(built_in_distributions))));
  }
  const InputFiles::File file = context.files.read(name, largest_json_file);
  points_ = read_size_points(file);
  complete_size_points(points_, file, context);
}

double SizeDistribution::mean_bytes() const {
  double mean = 0;
  for (std::size_t i = 1; i < points_.size(); ++i) {
    const double part = (points_[i].percent - points_[i - 1].percent) / 100;
    mean += part * (points_[i - 1].bytes + points_[i].bytes) / 2;
  }
  return std::max(mean, 1.0);
}

Bytes SizeDistribution::quantile(double part) const {
  const double percent = 100 * part;
  const auto above = std::ranges::upper_bound(points_.begin() + 1, points_.end() - 1, percent, {},
                                              &Point::percent);
  const Point& below = *(above - 1);
  const double along = (percent - below.percent) / (above->percent - below.percent);
  return std::max(Bytes(1), Bytes::nearest(std::lerp(below.bytes, above->bytes, along)));
}

}  // namespace fabricast
