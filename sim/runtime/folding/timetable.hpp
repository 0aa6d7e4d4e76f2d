#pragma once

#include <vector>

#include "sim/runtime/folding/course.hpp"

namespace fabricast {

/// When each member of a fold finishes if nothing competes. Every edge sends the same number of
/// pieces at the same pace, so this takes a few sums for each edge, however many the pieces are.
class Timetable {
 public:
  struct Finish {
    Time time;
    int member = 0;

    auto operator<=>(const Finish&) const = default;
  };

  /// `sending` is what all the pieces of one edge take.
  Timetable(const Course& course, int members, std::int64_t pieces, Duration sending);

  /// Returns the finishes that this start decides, earliest first. None is before it.
  std::vector<Finish> start(int member, Time time);

 private:
  struct Member {
    Time start;
    Time finish;
    std::size_t undecided_lanes = 0;
  };
  /// A lane of a tree.
  struct Junction {
    Time first_piece;  ///< When it has that from all its inputs.
    int awaited = 0;   ///< Its start, and its inputs.
  };

  void follow_ring(LaneId first);
  void start_junctions(int member);
  void pass(LaneId lane, std::vector<LaneId>& ready);
  [[nodiscard]] Time start_of(LaneId lane) const;
  void decide(LaneId lane, Time finish);

  const Course& course_;
  std::int64_t pieces_;
  Duration sending_;
  Duration piece_;  // Of a tree.
  std::vector<Member> members_;
  std::vector<Junction> junctions_;
  int started_ = 0;
  Time first_start_;
  std::vector<Finish> decided_;
};

}  // namespace fabricast
