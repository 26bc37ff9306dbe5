#pragma once

#include "match/bvh.hpp"

namespace kernos::detail::match {

/// Patterns made ready for searches.
template <class E>
struct Searcher {
  PatternTable<E> table;
  QuantisedBvh bvh;
};

/// Sorting the patterns into boxes pays from about this many queries on.
inline constexpr Index many_queries = 2000;

/// Throws a DataError if a value in the window is not finite.
template <class E>
Searcher<E> make_searcher(E const& exec, ArrayRef const& patterns, int start, int end,
                          Index queries = many_queries);

/// Fills `index`, and `distance` unless it is empty. Blocks.
template <class E>
void find_nearest(E const& exec, Searcher<E> const& searcher, Queries<E> const& queries,
                  Vector<std::int32_t, E> const& index, Vector<double, E> const& distance);

}  // namespace kernos::detail::match
