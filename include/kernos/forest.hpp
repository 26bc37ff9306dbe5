#pragma once

// Random forests; docs/forest.md has the definition. Every result is the same bit for bit on every
// back end and for any number of threads, and every call blocks.
//
// A table is [rows, features], in any layout, with NaN for a missing value. One of float or double
// is read in place; any other type costs a copy.

#include <cstdint>

#include <kernos/detail/views.hpp>
#include <kernos/error.hpp>
#include <kernos/types/forest.hpp>

namespace kernos {
namespace detail {

struct alignas(16) ForestSplit {
  float threshold;        // rounded down, for float32 input
  std::uint32_t test;     // 2 * feature + (NaN goes right)
  std::int32_t child[2];  // a split of the same tree, or the complement of a leaf's first entry
};

struct ForestRoot {
  std::int64_t first_split, first_entry;
  std::int32_t link;  // as a child is named
};

/// Leaves take no room among the splits, and a walk reads of an entry only what it needs.
template <class MemorySpace>
struct ForestLayout {
  ForestTask task = ForestTask::classification;
  std::int64_t n_features = 0, outputs = 0;
  Kokkos::View<std::int32_t*, MemorySpace> classes;
  Kokkos::View<ForestRoot*, MemorySpace> roots;
  Kokkos::View<ForestSplit*, MemorySpace> splits;
  Kokkos::View<double*, MemorySpace> thresholds, entry_values;
  Kokkos::View<std::int32_t*, MemorySpace> entry_tags, entry_nodes;
};

template <class E>
Forest fit_forest(E const& exec, TrainingArrays const& data, ForestOptions const& options);
template <class E>
OutOfBag out_of_bag(E const& exec, Forest const& forest, TrainingArrays const& data,
                    ForestOptions const& options);
template <class E>
PermutationImportance permutation_importance(E const& exec, Forest const& forest,
                                             TrainingArrays const& data,
                                             PermutationOptions const& options);
template <class E>
ForestLayout<typename E::memory_space> lay_out_forest(E const& exec, Forest const& forest);
template <class E>
void predict(E const& exec, ForestLayout<typename E::memory_space> const& forest,
             ArrayRef const& table, ForestOutputs const& outputs);

template <class... Views>
TrainingArrays training_arrays(Views const&... views) {
  return {array_ref(views)...};
}

}  // namespace detail

/// Grows a forest that predicts `targets` [rows] from `table`. Targets are classes, which are whole
/// numbers that fit 32 bits, or any finite numbers in regression.
///
/// Takes a byte for each value if binned, up to 40 bytes a row, and options.workspace_bytes. Throws
/// OptionError, or DataError for wrong shapes, no rows or more than 2^30, more than 2^20 classes,
/// an infinite feature or a bad target.
template <ExecutionSpace E, ViewOn<E> Table, ViewOn<E> Targets>
Forest fit_forest(E const& exec, Table const& table, Targets const& targets,
                  ForestOptions const& options = {}) {
  return detail::fit_forest(exec, detail::training_arrays(table, targets), options);
}

/// The same with `sample_weight` [rows]: finite, not negative, and not all 0.
template <ExecutionSpace E, ViewOn<E> Table, ViewOn<E> Targets, ViewOn<E> Weights>
Forest fit_forest(E const& exec, Table const& table, Targets const& targets,
                  Weights const& sample_weight, ForestOptions const& options = {}) {
  return detail::fit_forest(exec, detail::training_arrays(table, targets, sample_weight), options);
}

/// Predicts each training row from the trees that did not draw it, and scores the predictions. The
/// arguments must be those that the forest was fitted with. Throws as fit_forest does, and an
/// OptionError without the bootstrap.
template <ExecutionSpace E, ViewOn<E> Table, ViewOn<E> Targets>
OutOfBag out_of_bag(E const& exec, Forest const& forest, Table const& table, Targets const& targets,
                    ForestOptions const& options = {}) {
  return detail::out_of_bag(exec, forest, detail::training_arrays(table, targets), options);
}

template <ExecutionSpace E, ViewOn<E> Table, ViewOn<E> Targets, ViewOn<E> Weights>
OutOfBag out_of_bag(E const& exec, Forest const& forest, Table const& table, Targets const& targets,
                    Weights const& sample_weight, ForestOptions const& options = {}) {
  return detail::out_of_bag(exec, forest, detail::training_arrays(table, targets, sample_weight),
                            options);
}

/// Scores the forest on a table, and again with each column shuffled in turn. Takes a copy of the
/// table. Throws OptionError, or DataError for wrong shapes or a target that is not finite.
template <ExecutionSpace E, ViewOn<E> Table, ViewOn<E> Targets>
PermutationImportance permutation_importance(E const& exec, Forest const& forest,
                                             Table const& table, Targets const& targets,
                                             PermutationOptions const& options = {}) {
  return detail::permutation_importance(exec, forest, detail::training_arrays(table, targets),
                                        options);
}

/// What else to tell of each row, in the same pass.
template <class E>
struct ForestExtras {
  detail::OptionalOutput<E> probability{};  ///< (double) [rows, classes]
  detail::OptionalOutput<E> spread{};       ///< (double) as ForestPredictor::spread
  detail::OptionalOutput<E> leaves{};       ///< (int32) [rows, trees]
};

/// A forest laid out for prediction in one memory space, at 20 bytes a node. Several instances may
/// use it at once. Its calls throw DataError for wrong shapes.
template <class Space>
class ForestPredictor {
  using MemorySpace = typename Space::memory_space;

 public:
  /// Throws DataError if the forest is empty or malformed.
  template <ExecutionSpace E>
  ForestPredictor(E const& exec, Forest const& forest)
      : layout_(detail::lay_out_forest(exec, forest)) {}

  /// Averages the trees in their order. `prediction` [rows] gets the most probable class, the
  /// lowest on a tie; or in regression the mean, for which it must hold float or double.
  template <ExecutionSpace E, ViewOn<E> Table, OutputOn<E> Prediction>
  void predict(E const& exec, Table const& table, Prediction const& prediction,
               ForestExtras<E> const& extras = {}) const {
    run(exec, table,
        {detail::array_ref(prediction), extras.probability.ref, extras.spread.ref,
         extras.leaves.ref});
  }

  /// A classifier's, with `probability` [rows, classes].
  template <ExecutionSpace E, ViewOn<E> Table, OutputOn<E> Prediction, OutputOn<E> Probability>
  void predict(E const& exec, Table const& table, Prediction const& prediction,
               Probability const& probability) const {
    run(exec, table,
        {.prediction = detail::array_ref(prediction), .probability = real_ref(probability)});
  }

  /// The standard deviation over the trees: of the number [rows], or of each class's probability
  /// [rows, classes].
  template <ExecutionSpace E, ViewOn<E> Table, OutputOn<E> Spread>
  void spread(E const& exec, Table const& table, Spread const& spread) const {
    run(exec, table, {.spread = real_ref(spread)});
  }

  /// The node that each row ends in, for each tree: [rows, trees].
  template <ExecutionSpace E, ViewOn<E> Table, OutputOn<E> Leaves>
  void leaves(E const& exec, Table const& table, Leaves const& leaves) const {
    run(exec, table, {.leaves = detail::array_ref(leaves)});
  }

 private:
  template <class E, class Table>
  void run(E const& exec, Table const& table, detail::ForestOutputs const& outputs) const {
    detail::predict(exec, layout_, detail::array_ref(table), outputs);
  }

  template <class V>
  static detail::ArrayRef real_ref(V const& view) {
    static_assert(std::is_floating_point_v<typename V::value_type>,
                  "kernos::ForestPredictor: this output must hold float or double");
    return detail::array_ref(view);
  }

  detail::ForestLayout<MemorySpace> layout_;
};

template <ExecutionSpace E>
ForestPredictor(E const&, Forest const&) -> ForestPredictor<typename E::memory_space>;

/// ForestPredictor and its predict() in one call.
template <ExecutionSpace E, ViewOn<E> Table, OutputOn<E> Prediction>
void predict(E const& exec, Forest const& forest, Table const& table, Prediction const& prediction,
             ForestExtras<E> const& extras = {}) {
  ForestPredictor<E>(exec, forest).predict(exec, table, prediction, extras);
}

}  // namespace kernos
