#pragma once

#include "match/filter.hpp"

namespace kernos::detail::match {

/// For a batch by tile, of squared distances over one step with k of 1. Answers the queries whose
/// nearest pattern is plain from the bounds, and marks the others as unresolved.
template <class E>
void answer_clear_queries(E const& exec, Problem const& problem, Rounded<E, Half> const& patterns,
                          Tiles<E> const& tiles, Batch<E, Half> const& batch,
                          Answers const& answers);

/// The same on a CPU, for a batch with favourites, of any measure and window.
template <class E>
void answer_favourites(E const& exec, Problem const& problem, double const* shrinks,
                       Batch<E, Narrow<E>> const& batch, Answers const& answers);

/// How refine leaves a query to the filter in float64, if its bounds leave too many patterns.
struct Deferral {
  int* happened = nullptr;      // set to 1
  TileRange* ranges = nullptr;  // by the query's number
  /// What that filter would cost a query, in patterns measured: at least, and for each pattern in
  /// its range.
  float fixed_cost = 0, cost_per_pattern = 0;
};

/// Answers the queries of a filtered batch; in one by tile, only the unresolved. Those that it
/// defers are marked as unresolved.
template <class E, class Element>
void refine(E const& exec, Problem const& problem, Rounded<E, Element> const& patterns,
            double const* shrinks, Tiles<E> const& tiles, Batch<E, Element> const& batch,
            Answers const& answers, Deferral const& deferral);

}  // namespace kernos::detail::match
