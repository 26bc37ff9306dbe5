#pragma once

#include <cstdint>

#include <kernos/detail/views.hpp>
#include <kernos/error.hpp>

namespace kernos {

struct MatchOptions {
  /// Only the columns [start, end) count. An end of -1 is the patterns' width.
  int start = 0;
  int end = -1;
  /// If not 0, the queries are one signal, and query i is its slice from i * stride, as wide as a
  /// pattern.
  std::int64_t stride = 0;
};

/// The number of queries in a signal of that length.
constexpr std::int64_t count_slices(std::int64_t length, std::int64_t width, std::int64_t stride) {
  return length < width ? 0 : (length - width) / stride + 1;
}

namespace detail {
template <class E>
void match(E const& exec, ArrayRef const& patterns, ArrayRef const& queries, ArrayRef const& index,
           ArrayRef const& distance, MatchOptions const& options);
}  // namespace detail

/// Finds for each query the pattern at the least squared distance, summed in float64 in column
/// order. Ties go to the lowest index, so the result is the same on every back end. A query with a
/// value that is not finite gets the index -1 and the distance NaN.
///
/// `patterns` is [n, width] and `queries` [m, width], or a signal if options.stride is set; `index`
/// and `distance` are [m]. Blocks. Takes 12 bytes for each pattern value in the window and a
/// bounded batch of queries, and stores no distance matrix. Throws OptionError for a bad window or
/// stride, and DataError for wrong shapes, no patterns, or a pattern value that is not finite.
template <ExecutionSpace E, ViewOn<E> Patterns, ViewOn<E> Queries, OutputOn<E> Indices,
          OutputOn<E> Distances>
void match(E const& exec, Patterns const& patterns, Queries const& queries, Indices const& index,
           Distances const& distance, MatchOptions const& options = {}) {
  static_assert(
      std::is_signed_v<typename Indices::value_type> && sizeof(typename Indices::value_type) >= 4,
      "kernos::match: index must hold signed integers of 32 bits or more");
  static_assert(std::is_floating_point_v<typename Distances::value_type>,
                "kernos::match: distance must hold float or double");
  detail::match(exec, detail::array_ref(patterns), detail::array_ref(queries),
                detail::array_ref(index), detail::array_ref(distance), options);
}

}  // namespace kernos
