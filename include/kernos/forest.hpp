#pragma once

#include <cstdint>
#include <functional>

#include <kernos/detail/views.hpp>
#include <kernos/error.hpp>
#include <kernos/types/forest.hpp>

namespace kernos {

enum class Criterion { gini, entropy };

/// Names and defaults are scikit-learn's.
struct ForestOptions {
  int n_estimators = 100;
  Criterion criterion = Criterion::gini;
  int max_depth = -1;    ///< the root has depth 0; -1 is no limit
  int max_features = 0;  ///< tried at each node; 0 is the square root of their number, rounded down
  int min_samples_split = 2;
  int min_samples_leaf = 1;
  bool bootstrap = true;
  int max_bins = 255;
  std::uint64_t seed = 0;
  /// Grows only the trees [first_tree, n_estimators). A tree depends on its number alone, so ranges
  /// join into the forest that one call gives.
  int first_tree = 0;
  /// Called with the trees grown so far, after each batch of them.
  std::function<void(Forest const&)> progress = {};
};

namespace detail {

struct ForestNode {
  float threshold;     // rounded down, for float32 input
  std::int32_t test;   // 2 * feature + (NaN goes right), or -1 in a pure leaf and -2 in a mixed one
  std::uint32_t next;  // the left child, beside the right one; or a class; or the first share
};

struct LeafShare {
  double probability;
  std::int32_t code;
  bool last;
};

template <class MemorySpace>
struct ForestLayout {
  std::int64_t n_features = 0;
  Kokkos::View<std::int32_t*, MemorySpace> classes;
  Kokkos::View<std::uint32_t*, MemorySpace> roots;
  Kokkos::View<ForestNode*, MemorySpace> nodes;
  Kokkos::View<double*, MemorySpace> thresholds;
  Kokkos::View<LeafShare*, MemorySpace> shares;
};

template <class E>
Forest fit_forest(E const& exec, ArrayRef const& table, ArrayRef const& labels,
                  ForestOptions const& options);
template <class E>
ForestLayout<typename E::memory_space> lay_out_forest(E const& exec, Forest const& forest);
template <class E>
void predict(E const& exec, ForestLayout<typename E::memory_space> const& forest,
             ArrayRef const& table, ArrayRef const& prediction, ArrayRef const& probability);

}  // namespace detail

/// Grows a random forest that classifies the rows of `table` [N, features] as `labels` [N] does.
/// NaN is a missing value. Data, options and seed fix the forest bit for bit on every back end.
///
/// Blocks. Takes a byte for each value and about 100 bytes a row for each tree of a batch. A table
/// that is not row-major float or double costs a copy. Throws OptionError, or DataError for wrong
/// shapes, no rows or more than 2^30, an infinite value, or a label that is not a 32-bit integer.
template <ExecutionSpace E, ViewOn<E> Table, ViewOn<E> Labels>
Forest fit_forest(E const& exec, Table const& table, Labels const& labels,
                  ForestOptions const& options = {}) {
  return detail::fit_forest(exec, detail::array_ref(table), detail::array_ref(labels), options);
}

/// A forest laid out for prediction in one memory space. Several instances may use it at once.
template <class MemorySpace>
class ForestPredictor {
 public:
  /// Blocks. Throws DataError if the forest is empty or malformed.
  template <ExecutionSpace E>
  ForestPredictor(E const& exec, Forest const& forest)
      : layout_(detail::lay_out_forest(exec, forest)) {}

  /// Averages the trees' class shares, in tree order, into `probability` [rows, classes], and gives
  /// each row of `table` its most probable class in `prediction` [rows], the lowest on a tie.
  /// Blocks. Throws DataError for wrong shapes.
  template <ExecutionSpace E, ViewOn<E> Table, OutputOn<E> Classes, OutputOn<E> Shares>
  void predict(E const& exec, Table const& table, Classes const& prediction,
               Shares const& probability) const {
    static_assert(std::is_floating_point_v<typename Shares::value_type>,
                  "kernos::ForestPredictor: probability must hold float or double");
    detail::predict(exec, layout_, detail::array_ref(table), detail::array_ref(prediction),
                    detail::array_ref(probability));
  }

  template <ExecutionSpace E, ViewOn<E> Table, OutputOn<E> Classes>
  void predict(E const& exec, Table const& table, Classes const& prediction) const {
    detail::predict(exec, layout_, detail::array_ref(table), detail::array_ref(prediction), {});
  }

 private:
  detail::ForestLayout<MemorySpace> layout_;
};

template <ExecutionSpace E>
ForestPredictor(E const&, Forest const&) -> ForestPredictor<typename E::memory_space>;

}  // namespace kernos
