#pragma once

#include <vector>

#include <kernos/forest.hpp>

#include "forest/draws.hpp"
#include "forest/features.hpp"

namespace kernos::detail::forest {

inline constexpr Index max_rows = Index{1} << 30;

/// The rows that have any weight.
struct WeighedRows {
  Index count = 0;
  std::uint32_t const* list = nullptr;  // none if all have

  KOKKOS_FORCEINLINE_FUNCTION Index operator()(Index i) const {
    return list != nullptr ? list[i] : i;
  }
};

/// The data of a fit, checked. Its arrays lie in a workspace.
struct Training {
  Features features;
  bool any_missing = false;
  double const* targets = nullptr;  // a place in `classes`, or the number
  double largest_target = 0;        // in size
  std::vector<std::int32_t> classes;
  double const* weights =
      nullptr;  // sample times class weight, from 2^-900 to 4 or else 0; or none
  WeighedRows weighed;
  Bootstrap bootstrap;  // with no draws if there is none
};

/// Throws unless the table has 1 to 2^30 rows and columns, and the other arrays fit it.
void check_shapes(char const* call, TrainingArrays const& data);

/// As doubles. Throws a DataError at the first that is not finite.
template <class E>
double const* finite_targets(E const& exec, Workspace<E>& workspace, char const* call,
                             ArrayRef const& targets);

/// In size.
template <class E>
double largest_of(E const& exec, double const* targets, WeighedRows const& rows);

template <class E>
Training prepare_training(E const& exec, Workspace<E>& workspace, char const* call,
                          TrainingArrays const& data, ForestOptions const& options);

/// The bytes that the options allow, given the least that will do.
Index workspace_allowed(char const* call, ForestOptions const& options, Index least);

}  // namespace kernos::detail::forest
