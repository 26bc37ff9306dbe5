#pragma once

// Exact pruning for CPUs. The patterns are rounded to bytes and sorted into a tree of boxes. Two
// distances in bytes differ from the true ones by at most the rounding errors, which are measured,
// so a search in bytes leaves only a pattern or two for float64 to decide.

#include "match/pattern_table.hpp"

namespace kernos::detail::matching {

/// A leaf is a tile of patterns, and a node has as many leaves.
inline constexpr int node_patterns = tile_patterns * tile_patterns;
inline constexpr int widest_sieve = 32;

struct Sieve {
  template <class T>
  using Host = Kokkos::View<T*, Kokkos::HostSpace>;

  int nodes = 0;  // none if the table does not suit
  int words = 0;  // of four columns each
  std::array<double, widest_sieve> origin{};
  double scale = 1;  // a byte is (value - origin) * scale, rounded
  double error = 0;  // the furthest that this moves a pattern

  Host<std::int32_t> patterns;    // [leaf, lane]: the pattern's number
  Host<std::int32_t> leaves;      // [leaf, words + 1, lane]: its bytes less 128, then -|p|^2 / 2
  Host<std::int32_t> leaf_boxes;  // [node, word, low or high, lane]
  Host<std::int32_t> node_boxes;  // [node / 16, word, low or high, lane]
};

/// Stands for the index of a query that the sieve leaves to the filter.
inline constexpr std::int32_t unsettled = -2;

/// E is a CPU back end, here and below.
template <class E>
Sieve make_sieve(E const& exec, PatternTable<E> const& table);

template <class E>
void run_sieve(E const& exec, Sieve const& sieve, PatternTable<E> const& table,
               Queries<E> const& queries, std::int32_t* index, double* distance);

#define KERNOS_FOR_EACH_CPU_SPACE(X) KERNOS_WITH_OPENMP(X) KERNOS_WITH_SERIAL(X)

}  // namespace kernos::detail::matching
