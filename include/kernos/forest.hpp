#pragma once

/// \file
/// Fits random forests and predicts with them, as docs/forest.md defines it. Every result is the
/// same bit for bit on every back end and for any number of threads, and every call blocks.
///
/// A table is [rows, features], in any layout, with NaN for a missing value. A table of float or
/// double is read in place, and any other type costs a copy.

#include <cstdint>
#include <vector>

#include <kernos/detail/forest_layout.hpp>
#include <kernos/detail/views.hpp>
#include <kernos/error.hpp>
#include <kernos/types/forest.hpp>

namespace kernos {
namespace detail {

template <class E>
Forest fit_forest(E const& exec, TrainingArrays const& data, ForestOptions const& options);
template <class E>
OutOfBag out_of_bag(E const& exec, Forest const& forest, TrainingArrays const& data,
                    ForestOptions const& options, OutOfBagExtras const& extras);
template <class E>
PermutationImportance permutation_importance(E const& exec, Forest const& forest,
                                             TrainingArrays const& data,
                                             PermutationOptions const& options);
template <class E>
ForestLayout<typename E::memory_space> lay_out_forest(E const& exec, Forest const& forest);
template <class E>
void predict(E const& exec, ForestLayout<typename E::memory_space> const& forest,
             TableRef const& table, ForestOutputs const& outputs);
template <class E>
void predict_quantiles(E const& exec, ForestLayout<typename E::memory_space> const& forest,
                       TableRef const& table, std::vector<double> const& quantiles,
                       ArrayRef const& result);

template <class... Views>
TrainingArrays training_arrays(Views const&... views) {
  return {array_ref(views)...};
}

}  // namespace detail

/// Grows a forest that predicts `targets` [rows] from `table`. Targets are classes, which are whole
/// numbers that fit 32 bits. In regression they are any finite numbers, and may be [rows, outputs].
///
/// It takes a byte for each value if binned, up to 40 bytes a row, and `options.workspace_bytes`.
/// It throws OptionError for bad options, and DataError for wrong shapes, no rows or more than
/// 2^30, more than 2^20 classes, an infinite feature or a bad target.
template <ExecutionSpace E, ViewOn<E> Table, ViewOn<E> Targets>
Forest fit_forest(E const& exec, Table const& table, Targets const& targets,
                  ForestOptions const& options = {}) {
  return detail::fit_forest(exec, detail::training_arrays(table, targets), options);
}

/// Grows a forest with `sample_weight` [rows]. Throws DataError unless the weights are finite, not
/// negative, and not all 0.
template <ExecutionSpace E, ViewOn<E> Table, ViewOn<E> Targets, ViewOn<E> Weights>
Forest fit_forest(E const& exec, Table const& table, Targets const& targets,
                  Weights const& sample_weight, ForestOptions const& options = {}) {
  return detail::fit_forest(exec, detail::training_arrays(table, targets, sample_weight), options);
}

/// Predicts each training row from the trees that did not draw it, and scores the predictions. The
/// arguments must be those that the forest was fitted with. Throws what fit_forest() throws, and
/// OptionError for a forest without the bootstrap.
template <ExecutionSpace E, ViewOn<E> Table, ViewOn<E> Targets>
OutOfBag out_of_bag(E const& exec, Forest const& forest, Table const& table, Targets const& targets,
                    ForestOptions const& options = {}, OutOfBagExtras const& extras = {}) {
  return detail::out_of_bag(exec, forest, detail::training_arrays(table, targets), options, extras);
}

/// Predicts and scores the rows out of bag, for a forest that was fitted with `sample_weight`.
template <ExecutionSpace E, ViewOn<E> Table, ViewOn<E> Targets, ViewOn<E> Weights>
OutOfBag out_of_bag(E const& exec, Forest const& forest, Table const& table, Targets const& targets,
                    Weights const& sample_weight, ForestOptions const& options = {},
                    OutOfBagExtras const& extras = {}) {
  return detail::out_of_bag(exec, forest, detail::training_arrays(table, targets, sample_weight),
                            options, extras);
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

/// Further results for each row, from the same pass. Each may be left out.
template <class E>
struct ForestExtras {
  detail::OptionalOutput<E> probability{};  ///< (double) [rows, classes]
  detail::OptionalOutput<E> spread{};       ///< (double) As ForestPredictor::spread().
  detail::OptionalOutput<E> leaves{};       ///< (int32) [rows, trees]
};

/// A forest for the caller's own kernels, from ForestPredictor::view(). Capture it by value. It
/// owns nothing, so the predictor must outlive those kernels, and they must run where its memory
/// is.
///
/// A row is anything whose row[j] is the number of feature j: an array, a pointer or a View of rank
/// 1. Its length is not checked. The results have the bits of ForestPredictor::predict.
class ForestView {
 public:
  ForestView() = default;
  /// For the library's own use.
  explicit ForestView(detail::ForestArrays const& forest) : forest_(forest) {}

  /// Returns the number of features that a row must have.
  KOKKOS_FUNCTION std::int64_t n_features() const { return forest_.n_features; }
  /// Returns the number of outputs, or of classes.
  KOKKOS_FUNCTION std::int64_t n_means() const { return forest_.outputs; }

  /// Returns the most probable class, or in regression the mean of the first output. It walks the
  /// trees once for every eight classes.
  template <class Row>
  KOKKOS_FUNCTION double predict(Row const& row) const {
    constexpr int together = 8;
    double means[together], largest = -1;
    if (forest_.regression) {
      average(row, 0, 1, means);
      return means[0];
    }
    std::int64_t best = 0;
    for (std::int64_t first = 0; first < n_means(); first += together) {
      std::int64_t const count = n_means() - first < together ? n_means() - first : together;
      average(row, first, count, means);
      for (int i = 0; i < count; ++i) {
        best = means[i] > largest ? first + i : best;
        largest = means[i] > largest ? means[i] : largest;
      }
    }
    return forest_.classes[best];
  }

  /// Writes n_means() numbers: the mean of each output, or the probability of each class.
  template <class Row>
  KOKKOS_FUNCTION void predict(Row const& row, double* means) const {
    average(row, 0, n_means(), means);
  }

 private:
  template <class Row>
  KOKKOS_FUNCTION std::int64_t first_entry(Row const& row, detail::ForestRoot const& root) const {
    using Given = std::remove_cvref_t<decltype(row[0])>;
    using Real = std::conditional_t<std::is_same_v<Given, float>, float, double>;
    detail::ForestTree const tree = forest_.tree(root);
    std::int32_t link = root.link;
    while (link >= 0) link = tree.child(link, static_cast<Real>(row[tree.splits[link].feature()]));
    return root.first_entry + ~link;
  }

  /// The means [first, first + count).
  template <class Row>
  KOKKOS_FUNCTION void average(Row const& row, std::int64_t first, std::int64_t count,
                               double* means) const {
    for (std::int64_t i = 0; i < count; ++i) means[i] = 0;
    for (std::int64_t tree = 0; tree < forest_.trees; ++tree) {
      std::int64_t entry = first_entry(row, forest_.roots[tree]);
      for (std::int64_t i = 0; forest_.regression && i < count; ++i)
        means[i] += forest_.entry_values[entry * n_means() + first + i];
      for (bool more = !forest_.regression; more; ++entry) {
        int const tag = forest_.entry_tags[entry];
        if (std::int64_t const i = (tag >> 2) - first; i >= 0 && i < count)
          means[i] += (tag & detail::only_entry) != 0 ? 1 : forest_.entry_values[entry];
        more = (tag & detail::last_entry) == 0;
      }
    }
    for (std::int64_t i = 0; i < count; ++i) means[i] /= static_cast<double>(forest_.trees);
  }

  detail::ForestArrays forest_;
};

/// A forest laid out for prediction in one memory space, at 20 bytes a node. Several instances may
/// use it at once. Its calls throw DataError for wrong shapes.
template <class Space>
class ForestPredictor {
  using MemorySpace = typename Space::memory_space;

 public:
  /// Lays the forest out in the memory of `exec`. Throws DataError if it is empty or malformed.
  template <ExecutionSpace E>
  ForestPredictor(E const& exec, Forest const& forest)
      : layout_(detail::lay_out_forest(exec, forest)) {}

  /// Averages the trees in their order. `prediction` [rows] gets the most probable class, and the
  /// lowest on a tie. In regression it gets the mean, and must hold float or double; with several
  /// outputs it is [rows, outputs].
  template <ExecutionSpace E, ViewOn<E> Table, OutputOn<E> Prediction>
  void predict(E const& exec, Table const& table, Prediction const& prediction,
               ForestExtras<E> const& extras = {}) const {
    run(exec, table,
        {detail::array_ref(prediction), extras.probability.ref, extras.spread.ref,
         extras.leaves.ref});
  }

  /// Predicts each row's class, and also writes `probability` [rows, classes].
  template <ExecutionSpace E, ViewOn<E> Table, OutputOn<E> Prediction, OutputOn<E> Probability>
  void predict(E const& exec, Table const& table, Prediction const& prediction,
               Probability const& probability) const {
    run(exec, table,
        {.prediction = detail::array_ref(prediction), .probability = real_ref(probability)});
  }

  /// Writes the standard deviation over the trees. In regression `spread` has the shape of the
  /// prediction. For classes it is that of each probability, as [rows, classes].
  template <ExecutionSpace E, ViewOn<E> Table, OutputOn<E> Spread>
  void spread(E const& exec, Table const& table, Spread const& spread) const {
    run(exec, table, {.spread = real_ref(spread)});
  }

  /// Writes the node that each row ends in for each tree, as [rows, trees].
  template <ExecutionSpace E, ViewOn<E> Table, OutputOn<E> Leaves>
  void leaves(E const& exec, Table const& table, Leaves const& leaves) const {
    run(exec, table, {.leaves = detail::array_ref(leaves)});
  }

  /// Writes quantiles of the targets that each row may have, as [rows, quantiles] or
  /// [rows, outputs, quantiles]. Throws OptionError for a quantile outside 0 to 1, and DataError
  /// unless Forest::has_quantiles is true.
  template <ExecutionSpace E, ViewOn<E> Table, OutputOn<E> Result>
  void predict_quantiles(E const& exec, Table const& table, std::vector<double> const& quantiles,
                         Result const& result) const {
    detail::predict_quantiles(exec, layout_, detail::array_ref(table), quantiles, real_ref(result));
  }

  /// Returns the forest in a form that the caller's own kernels can use.
  ForestView view() const { return ForestView(layout_); }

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

/// Makes a ForestPredictor and predicts with it, in one call.
template <ExecutionSpace E, ViewOn<E> Table, OutputOn<E> Prediction>
void predict(E const& exec, Forest const& forest, Table const& table, Prediction const& prediction,
             ForestExtras<E> const& extras = {}) {
  ForestPredictor<E>(exec, forest).predict(exec, table, prediction, extras);
}

}  // namespace kernos
