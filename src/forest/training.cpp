// Checks the data of a fit and prepares it for the kernels: it encodes the classes, combines sample
// and class weights, and builds the prefix sums that a weighted bootstrap searches. Weights are
// summed as integers, so that no result depends on the order of a parallel sum.

#include "forest/training.hpp"

#include <algorithm>

#include "core/arch/gpus.hpp"
#include "core/parallel/radix_sort.hpp"
#include "forest/options.hpp"
#include "forest/scale.hpp"

namespace kernos::detail::forest {
namespace {

constexpr Index max_classes = Index{1} << 20;
constexpr double min_weight = 0x1p-900;

template <class E>
double element_of(E const& exec, double const* array, Index i) {
  double value = 0;
  download(exec, array + i, 1, &value);
  return value;
}

template <class E>
double* doubles_of(E const& exec, Workspace& workspace, char const* name, ArrayRef const& array) {
  auto* const values = workspace.take<double>(exec, name, array.size());
  copy(exec, array, row_major_ref(values, {array.size()}));
  return values;
}

/// Refuses infinite values, and returns whether any is missing.
template <class E>
bool check_values(E const& exec, char const* call, Features const& table) {
  // A piece is part of a row, so that a wide table has enough of them, and one in Fortran order is
  // read from the cache.
  Index const width = table.is_sparse()          ? table.columns
                      : table.column_stride == 1 ? Tuning<E>::checked_columns
                                                 : 8;
  auto const row = min_of<Index>(
      exec, "kernos::forest::check_table", table.rows * ceil_div(table.columns, width),
      KOKKOS_LAMBDA(Index piece) {
        Index const i = piece % table.rows, first = piece / table.rows * width;
        int infinite = 0, missing = 0;
        auto const check = [&](double value) {
          infinite |= std::abs(value) == infinity;
          missing |= is_nan(value);
        };
        if (table.is_sparse()) {
          for (Index e = table.row_begin[i]; e < table.row_begin[i + 1]; ++e)
            check(table.stored(e));
        } else {
          for (Index j = first; j < min(first + width, table.columns); ++j) check(table(i, j));
        }
        return infinite != 0 ? i : table.rows + 1 - missing;
      });
  if (row >= table.rows) return row == table.rows;
  Index const column = find_first(
      exec, "kernos::forest::check_table", table.columns,
      KOKKOS_LAMBDA(Index j) { return std::abs(table.look_up(row, j)) == infinity; });
  throw DataError(concat(call, ": table is infinite in row ", row, ", column ", column,
                         "; expected a finite value or NaN"));
}

/// Lists the classes in rising order, and returns each row's place in that list.
template <class E>
double const* encode_classes(E const& exec, Workspace& workspace, char const* call,
                             ArrayRef const& given, std::vector<std::int32_t>& classes) {
  auto const labels = packed_classes(exec, call, "targets", given);
  Index const n = length(labels);
  Index const lowest = min_of<Index>(
      exec, "kernos::forest::label_range", n, KOKKOS_LAMBDA(Index i) { return labels(i); });
  Index const highest = -min_of<Index>(
      exec, "kernos::forest::label_range", n, KOKKOS_LAMBDA(Index i) { return -Index{labels(i)}; });
  auto keys = allocate<std::uint32_t>(exec, "kernos::forest::label_keys", n);
  for_each(
      exec, "kernos::forest::label_keys", n,
      KOKKOS_LAMBDA(Index i) { keys(i) = static_cast<std::uint32_t>(labels(i) - lowest); });
  auto const rows = radix_sort(exec, keys, bit_width(highest - lowest));
  auto* const codes = workspace.take<double>(exec, "kernos::forest::targets", n);
  auto const distinct = allocate<std::int32_t>(exec, "kernos::forest::classes", n);
  auto const is_new = KOKKOS_LAMBDA(Index i) { return i == 0 || keys(i) != keys(i - 1); };
  Index const count = scan(
      exec, "kernos::forest::encode", n, is_new, KOKKOS_LAMBDA(Index i, Index before) {
        if (is_new(i)) distinct(before++) = labels(rows(i));
        codes[rows(i)] = static_cast<double>(before - 1);
      });
  require<DataError>(count <= max_classes, call, ": targets has ", count,
                     " classes; the limit is 2^20");
  classes = to_host(exec, slice(distinct, 0, count));
  return codes;
}

/// Only the ratios of weights matter, so the largest is brought near 1, and no product overflows.
template <class E>
void normalise(E const& exec, char const* call, double* weights, Index n) {
  double const max_weight = -min_of<double>(
      exec, "kernos::forest::max_weight", n, KOKKOS_LAMBDA(Index i) { return -weights[i]; });
  require<DataError>(max_weight > 0, call, ": every row's weight is zero; expected some with more");
  double const shrink = shrink_for(max_weight);
  for_each(
      exec, "kernos::forest::normalise", n, KOKKOS_LAMBDA(Index i) {
        weights[i] = weights[i] > 0 ? max(weights[i] * shrink, min_weight) : 0;
      });
}

/// The inverse of each class's total weight. Each class is summed in fixed point, on its own scale.
template <class E>
std::vector<double> balancing_factors(E const& exec, Training const& training,
                                      double const* weights) {
  Index const n = training.features.rows, classes = std::ssize(training.classes);
  double const* const codes = training.targets;
  Workspace workspace;
  auto* const exponents =
      workspace.take_filled<int>(exec, "kernos::forest::class_exponents", classes, -900);
  auto* const sums = workspace.take_filled<Index>(exec, "kernos::forest::class_sums", classes);
  int const bits = 62 - bit_width(n);
  for_each(
      exec, "kernos::forest::class_exponents", n, KOKKOS_LAMBDA(Index i) {
        Kokkos::atomic_fetch_max(&exponents[static_cast<int>(codes[i])],
                                 exponent_above(weights[i]));
      });
  for_each(
      exec, "kernos::forest::class_sums", n, KOKKOS_LAMBDA(Index i) {
        auto const code = static_cast<int>(codes[i]);
        Kokkos::atomic_add(&sums[code],
                           static_cast<Index>(weights[i] * power_of_two(bits - exponents[code])));
      });
  auto const exponent = to_host(exec, Vector<int, E>(exponents, classes));
  auto const sum = to_host(exec, Vector<Index, E>(sums, classes));
  std::vector<double> factors(classes);
  for (Index c = 0; c < classes; ++c)
    factors[c] = sum[c] > 0 ? power_of_two(bits - exponent[c]) / static_cast<double>(sum[c]) : 0;
  return factors;
}

std::vector<double> listed_factors(char const* call, std::vector<std::int32_t> const& classes,
                                   std::map<std::int32_t, double> const& listed) {
  std::vector<double> factors(classes.size(), 1);
  for (auto const& [label, weight] : listed) {
    auto const found = std::lower_bound(classes.begin(), classes.end(), label);
    require<OptionError>(found != classes.end() && *found == label, call,
                         ": class_weight names the class ", label, ", which no row has");
    factors[found - classes.begin()] = weight;
  }
  double const shrink = shrink_for(*std::max_element(factors.begin(), factors.end()));
  for (double& factor : factors) factor *= shrink;
  return factors;
}

template <class E>
double const* row_weights(E const& exec, Workspace& workspace, char const* call,
                          Training const& training, ArrayRef const& given,
                          ClassWeight const& class_weight) {
  bool const by_class = class_weight.balanced || !class_weight.of_class.empty();
  if (!given.given() && !by_class) return nullptr;
  Index const n = training.features.rows;
  char const* const name = "kernos::forest::weights";
  double* const weights = given.given() ? doubles_of(exec, workspace, name, given)
                                        : workspace.take_filled<double>(exec, name, n, 1);
  Index const bad = find_first(
      exec, "kernos::forest::check_weights", n,
      KOKKOS_LAMBDA(Index i) { return !(weights[i] >= 0 && weights[i] < infinity); });
  if (bad >= 0) {
    throw DataError(concat(call, ": sample_weight has ", element_of(exec, weights, bad), " in row ",
                           bad, "; expected a finite number, 0 or more"));
  }
  normalise(exec, call, weights, n);
  if (!by_class) return weights;

  auto const factors =
      upload(exec, "kernos::forest::class_weights",
             class_weight.balanced ? balancing_factors(exec, training, weights)
                                   : listed_factors(call, training.classes, class_weight.of_class));
  double const* const codes = training.targets;
  for_each(
      exec, "kernos::forest::class_weights", n,
      KOKKOS_LAMBDA(Index i) { weights[i] *= factors(static_cast<int>(codes[i])); });
  normalise(exec, call, weights, n);
  return weights;
}

template <class E>
ActiveRows active_rows(E const& exec, Workspace& workspace, double const* weights, Index n) {
  if (weights == nullptr) return {n};
  auto* const list = workspace.take<std::uint32_t>(exec, "kernos::forest::active", n);
  Index const count = scan(
      exec, "kernos::forest::active", n, KOKKOS_LAMBDA(Index i) { return weights[i] > 0; },
      KOKKOS_LAMBDA(Index i, Index before) {
        if (weights[i] > 0) list[before] = static_cast<std::uint32_t>(i);
      });
  return {count, list};
}

template <class E>
Index const* weight_before(E const& exec, Workspace& workspace, double const* weights, Index n) {
  if (weights == nullptr) return nullptr;
  auto* const sums = workspace.take<Index>(exec, "kernos::forest::weight_before", n + 1);
  double const unit = power_of_two(60 - bit_width(n));
  scan(
      exec, "kernos::forest::weight_before", n + 1,
      KOKKOS_LAMBDA(Index i) {
        return i < n && weights[i] > 0 ? max<Index>(1, static_cast<Index>(weights[i] * unit)) : 0;
      },
      KOKKOS_LAMBDA(Index i, Index before) { sums[i] = before; });
  return sums;
}

}  // namespace

void check_shapes(char const* call, TrainingArrays const& data) {
  require_matrix(call, "table", data.table, "a sample");
  Index const rows = data.table.extent[0], columns = data.table.extent[1];
  require<DataError>(rows >= 1 && rows <= max_rows && columns >= 1 && columns <= max_rows, call,
                     ": table is ", to_string(shape_of(data.table)),
                     "; expected 1 to 2^30 rows and columns");
  Index const outputs = outputs_in(data.targets);
  require_shape(call, "targets", data.targets,
                {data.targets.rank == 2 ? Shape{rows, outputs} : Shape{rows}});
  require<DataError>(outputs >= 1 && outputs <= max_outputs, call, ": targets has ", outputs,
                     " outputs; expected 1 to 2^16");
  if (data.weights.given()) require_shape(call, "sample_weight", data.weights, {{rows}});
}

template <class E>
Index workspace_allowed(char const* call, ForestOptions const& options, Index least) {
  if (options.workspace_bytes == 0) {
    // More than this would fill a GPU no better, and takes longer to allocate.
    return max(least,
               is_gpu<E> ? min<Index>(free_gpu_memory() / 2, Index{16} << 30) : Index{4} << 30);
  }
  require<OptionError>(options.workspace_bytes >= least, call, ": workspace_bytes is ",
                       options.workspace_bytes, "; this table needs at least ", least);
  return options.workspace_bytes;
}

template <class E>
double const* finite_targets(E const& exec, Workspace& workspace, char const* call,
                             ArrayRef const& targets) {
  double const* const values = doubles_of(exec, workspace, "kernos::forest::targets", targets);
  Index const bad = find_first(
      exec, "kernos::forest::check_targets", targets.size(),
      KOKKOS_LAMBDA(Index i) { return !is_finite(values[i]); });
  if (bad >= 0) {
    throw DataError(concat(call, ": targets has ", element_of(exec, values, bad), " in row ",
                           bad / outputs_in(targets), "; expected a finite number"));
  }
  return values;
}

template <class E>
double largest_of(E const& exec, double const* targets, ActiveRows const& rows, Index outputs) {
  return -min_of<double>(
      exec, "kernos::forest::largest_target", rows.count, KOKKOS_LAMBDA(Index i) {
        double largest = 0;
        for (Index k = 0; k < outputs; ++k)
          largest = max(std::abs(targets[rows(i) * outputs + k]), largest);
        return -largest;
      });
}

template <class E>
Training prepare_training(E const& exec, Workspace& workspace, char const* call,
                          TrainingArrays const& data, ForestOptions const& options) {
  Index const rows = data.table.extent[0];
  Training training;
  training.outputs = outputs_in(data.targets);
  require<DataError>(training.outputs == 1 || options.task == ForestTask::regression, call,
                     ": targets has ", training.outputs, " columns; only regression takes several");
  ClassWeight class_weight = options.class_weight;
  class_weight.balanced |= class_weight.balanced_subsample && !options.bootstrap;
  training.features = features_of(exec, workspace, call, data.table);
  training.any_missing = check_values(exec, call, training.features);
  training.targets = options.task == ForestTask::regression
                         ? finite_targets(exec, workspace, call, data.targets)
                         : encode_classes(exec, workspace, call, data.targets, training.classes);
  training.weights = row_weights(exec, workspace, call, training, data.weights, class_weight);
  training.active = active_rows(exec, workspace, training.weights, rows);
  training.largest_target = largest_of(exec, training.targets, training.active, training.outputs);
  if (options.bootstrap) {
    training.bootstrap = {options.seed,
                          options.max_samples == 0 ? rows : count_of(options.max_samples, rows),
                          rows, weight_before(exec, workspace, training.weights, rows)};
  }
  return training;
}

#define KERNOS_INSTANTIATE(E)                                                                  \
  template double const* finite_targets(E const&, Workspace&, char const*, ArrayRef const&);   \
  template Index workspace_allowed<E>(char const*, ForestOptions const&, Index);               \
  template double largest_of(E const&, double const*, ActiveRows const&, Index);               \
  template Training prepare_training(E const&, Workspace&, char const*, TrainingArrays const&, \
                                     ForestOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail::forest
