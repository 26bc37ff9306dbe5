#pragma once

#include "match/filter.hpp"

namespace kernos::detail::match {

/// The room that refine needs among a Batch's bounds, for each query.
int bounds_pitch(int tiles, int k);

/// For a batch by tile, of squared distances over one step with k of 1. Answers the queries whose
/// nearest pattern is plain from the bounds, and marks the others as unresolved.
template <class E>
void answer_clear_queries(E const& exec, Problem const& problem, Rounded<E, Half> const& patterns,
                          Tiles<E> const& tiles, Batch<E, Half> const& batch,
                          Answers const& answers);

/// Answers the queries of a filtered batch; in one by tile, only the unresolved. If `gave_up` is
/// given, a query that the bounds leave too many patterns for is marked as unresolved instead, and
/// sets it to 1.
template <class E, class Element>
void refine(E const& exec, Problem const& problem, Rounded<E, Element> const& patterns,
            double const* shrinks, Tiles<E> const& tiles, Batch<E, Element> const& batch,
            Answers const& answers, int* gave_up);

}  // namespace kernos::detail::match
