#pragma once

// The three measures in float64, as the manual defines them, for a pair of rows in each lane. The
// terms are added in column order.

#include "match/rows.hpp"

namespace kernos::detail::match {

template <MatchMeasure Measure>
using MeasureTag = std::integral_constant<MatchMeasure, Measure>;

/// Calls body(MeasureTag), which takes the choice out of the innermost loops.
template <class Body>
KOKKOS_FORCEINLINE_FUNCTION void with_measure(MatchMeasure measure, Body const& body) {
  if (measure == MatchMeasure::squared_distance) {
    body(MeasureTag<MatchMeasure::squared_distance>{});
  } else if (measure == MatchMeasure::inner_product) {
    body(MeasureTag<MatchMeasure::inner_product>{});
  } else {
    body(MeasureTag<MatchMeasure::cosine>{});
  }
}

template <int W>
struct MeasureSums {
  using Real = Lanes<double, W>;
  /// For the cosine, the rows are multiplied by these powers of two.
  Real query_shrink{}, pattern_shrink{};
  Real terms{}, query_squares{}, pattern_squares{};

  template <MatchMeasure Measure>
  KOKKOS_FORCEINLINE_FUNCTION void add(MeasureTag<Measure> /*measure*/, Real q, Real p) {
    if constexpr (Measure == MatchMeasure::cosine) {
      q *= query_shrink;
      p *= pattern_shrink;
      query_squares += q * q;
      pattern_squares += p * p;
    }
    terms += Measure == MatchMeasure::squared_distance ? square(q - p) : q * p;
  }

  /// Costs rise as patterns get worse.
  KOKKOS_FORCEINLINE_FUNCTION Real cost(MatchMeasure measure) const {
    if (measure == MatchMeasure::squared_distance) return terms;
    // An inner product can be NaN, and then comes last.
    if (measure == MatchMeasure::inner_product) return min(-terms, broadcast<Real>(infinity));
    Real const one = broadcast<Real>(1.0), squares = pattern_squares * query_squares;
    return squares > 0 ? -clamp(terms / square_root<W>(squares), -one, one) : Real{};
  }
};

KOKKOS_FORCEINLINE_FUNCTION double measure_of_cost(MatchMeasure measure, double cost) {
  return measure == MatchMeasure::squared_distance ? cost : 0 - cost;
}

}  // namespace kernos::detail::match
