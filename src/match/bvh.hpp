#pragma once

// A quantised bounding volume hierarchy (BVH), which prunes the search on CPUs without changing its
// result. The patterns are rounded to bytes and grouped into leaves of 16, and the leaves into
// nodes of 16, each with its bounding box. As in the k-d tree search of Friedman, Bentley and
// Finkel (1977), a box is skipped if it lies outside the ball round the query that must hold the
// answer.
//
// The ball allows for the rounding. Let e be the distance that rounding moves the query, plus the
// furthest that it moves any pattern; both are measured. By the triangle inequality, a distance in
// bytes is within e of the true one. So if some pattern lies at the distance d in bytes, the truly
// nearest lies within d + 2 e in bytes. Float64 decides among the patterns in that ball.

#include "core/parallel/launch.hpp"
#include "match/rows.hpp"

namespace kernos::detail::match {

/// A leaf holds 16 patterns, and a node holds 16 leaves.
inline constexpr int fan_out = 16, node_patterns = fan_out * fan_out;
inline constexpr int max_bvh_columns = 32;

struct QuantisedBvh {
  using Table = Vector<std::int32_t, Kokkos::HostSpace>;

  int nodes = 0;  // none if the table does not suit
  int window = 0;
  int words = 0;  // of four columns each
  std::array<double, max_bvh_columns> origin{};
  double scale = 1;  // a byte is (value - origin) * scale, rounded
  double error = 0;  // the furthest that this moves a pattern

  Vector<double, Kokkos::HostSpace> exact;  // [pattern, column]
  Table patterns;                           // [leaf, lane]: the pattern's number
  Table leaves;      // [leaf, words + 1, lane]: its bytes less 128, then -|p|^2 / 2
  Table leaf_boxes;  // [node, word, low or high, lane]
  Table node_boxes;  // [node / 16, word, low or high, lane]
};

/// Leaves out the patterns whose bias is infinite. E is a CPU back end, here and below.
template <class E>
QuantisedBvh build_bvh(E const& exec, Problem const& problem, float const* bias);

/// Marks the queries that it leaves to the filter as unresolved.
template <class E>
void search_bvh(E const& exec, QuantisedBvh const& bvh, Rows const& queries,
                Answers const& answers);

#define KERNOS_FOR_EACH_CPU_SPACE(X) KERNOS_WITH_OPENMP(X) KERNOS_WITH_SERIAL(X)

}  // namespace kernos::detail::match
