#pragma once

#include <cstdint>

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

}  // namespace kernos
