#pragma once

#include <cstdint>

#include <kernos/detail/option.hpp>

namespace kernos {

/// The best pattern has the least squared distance, or the greatest of the other two.
enum class MatchMeasure { squared_distance, inner_product, cosine };

/// Chooses the window of columns, the stride, the number of matches and the measure.
struct MatchOptions {
  KERNOS_OPTION(int, start, 0, "The first column that counts", .least = 0);
  KERNOS_OPTION(int, end, -1, "The column after the last that counts; -1 is the patterns' width",
                .least = -1);
  /// Query i is then the signal's slice from i * stride, as wide as a pattern.
  KERNOS_OPTION(std::int64_t, stride, 0,
                "If not 0, the queries are one signal, with a query every so many samples",
                .least = 0);
  KERNOS_OPTION(int, k, 1, "How many of the best patterns to give for each query", .least = 1);
  KERNOS_OPTION(MatchMeasure, measure, MatchMeasure::squared_distance,
                "What makes a pattern the best: the least distance, or the greatest product",
                .choices = "squared_distance|inner_product|cosine");
};

/// Returns the number of queries in a signal of that length.
constexpr std::int64_t count_slices(std::int64_t length, std::int64_t width, std::int64_t stride) {
  return length < width ? 0 : (length - width) / stride + 1;
}

}  // namespace kernos
