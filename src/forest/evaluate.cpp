// The out-of-bag score and permutation importance (both from Breiman 2001).
//
// The model does not store its bootstrap samples. The out-of-bag score repeats the draws
// (draws.hpp), marks them in a bit mask, and predicts each row from the trees that did not draw it.
// Permutation importance is the fall in the whole forest's score when one column is shuffled. It
// uses the table that the caller gives; out_of_bag_importance.cpp has Breiman's own.

#include <algorithm>
#include <cmath>

#include "core/arch/simd.hpp"
#include "core/arrays/scalars.hpp"
#include "core/parallel/team.hpp"
#include "forest/options.hpp"
#include "forest/out_of_bag.hpp"
#include "forest/scale.hpp"
#include "forest/tuning.hpp"

namespace kernos::detail {
namespace forest {
namespace {

/// Sums a pair of terms over the rows, in an order that no back end changes.
template <class E, class Terms>
Packet<double, 2> ordered_sums(E const& exec, Workspace& workspace, Index rows,
                               Terms const& terms) {
  using Pair = Packet<double, 2>;
  constexpr Index chunk = 256;
  std::vector<Pair> parts(ceil_div(rows, chunk));
  auto* const sums = workspace.take<Pair>(exec, "kernos::forest::sums", std::ssize(parts));
  for_each(
      exec, "kernos::forest::score", std::ssize(parts), KOKKOS_LAMBDA(Index part) {
        Pair sum{};
        for (Index row = part * chunk; row < min(rows, (part + 1) * chunk); ++row)
          terms(row, sum.at);
        sums[part] = sum;
      });
  download(exec, sums, std::ssize(parts), parts.data());
  Pair total{};
  for (Pair const& part : parts) {
    total.at[0] += part.at[0];
    total.at[1] += part.at[1];
  }
  return total;
}

/// Accuracy or R² of one output, over the rows whose prediction is not NaN.
/// `shrink` keeps the squares in range.
template <class E>
double score_of_output(E const& exec, Workspace& workspace, bool regression,
                       double const* predicted, double const* targets, Index rows, Index step,
                       double shrink) {
  auto const first = ordered_sums(
      exec, workspace, rows, KOKKOS_LAMBDA(Index row, double* sums) {
        if (is_nan(predicted[row * step])) return;
        sums[0] += 1;
        sums[1] += regression ? targets[row * step] * shrink
                              : predicted[row * step] == targets[row * step];
      });
  if (first.at[0] == 0) return not_a_number;
  double const mean = first.at[1] / first.at[0];
  if (!regression) return mean;
  auto const squares = ordered_sums(
      exec, workspace, rows, KOKKOS_LAMBDA(Index row, double* sums) {
        if (is_nan(predicted[row * step])) return;
        sums[0] += square(targets[row * step] * shrink - predicted[row * step] * shrink);
        sums[1] += square(targets[row * step] * shrink - mean);
      });
  // Constant targets score as in scikit-learn.
  if (squares.at[1] == 0) return squares.at[0] == 0 ? 1 : 0;
  return 1 - squares.at[0] / squares.at[1];
}

/// The mean over the outputs, as in scikit-learn.
template <class E>
double score_of(E const& exec, Workspace& workspace, Forest const& forest, double const* predicted,
                double const* targets, Index rows, double shrink) {
  double sum = 0;
  for (Index k = 0; k < forest.n_outputs; ++k) {
    sum += score_of_output(exec, workspace, forest.task == ForestTask::regression, predicted + k,
                           targets + k, rows, forest.n_outputs, shrink);
  }
  return sum / static_cast<double>(forest.n_outputs);
}

void check_table(char const* call, Forest const& forest, TrainingArrays const& data) {
  check_shapes(call, data);
  require_shape(call, "table", data.table, {{data.table.extent[0], forest.n_features}});
  require<DataError>(outputs_in(data.targets) == forest.n_outputs, call, ": targets has ",
                     outputs_in(data.targets), " outputs; expected the forest's ",
                     forest.n_outputs);
}

/// Gives each row's class or numbers as doubles, or NaN if it is in every tree's bag. The
/// probabilities go to the host, if they have a place there.
template <class E>
void predict_rows(E const& exec, Workspace& workspace, Layout<E> const& forest,
                  Features const& table, double* predicted, std::uint32_t const* drawn = nullptr,
                  Index words = 0, double* probability = nullptr) {
  if (forest.regression)
    return vote(exec, forest, table, {predicted, nullptr, nullptr, nullptr, drawn, words});
  Index const width = forest.outputs;
  Index const batch = min(table.rows, round_up(rows_of_buffer(table.rows, width), 32));
  auto* const means = workspace.take<double>(exec, "kernos::forest::means", batch * width);
  auto* const classes = workspace.take<std::int32_t>(exec, "kernos::forest::prediction", batch);
  for (Index first = 0; first < table.rows; first += batch) {
    Index const count = min(batch, table.rows - first);
    vote(
        exec, forest, table.some_rows(first, count),
        {means, classes, nullptr, nullptr, drawn != nullptr ? drawn + first / 32 : nullptr, words});
    for_each(
        exec, "kernos::forest::predicted", count, KOKKOS_LAMBDA(Index row) {
          predicted[first + row] = is_nan(means[row * width]) ? not_a_number : classes[row];
        });
    if (probability != nullptr) download(exec, means, count * width, probability + first * width);
  }
}

/// Each team repeats a part of one tree's draws, and sets the bit of each drawn row within a range
/// of rows.
template <class E>
struct MarkDrawn {
  using Workers = Team<E, Tuning<E>::draw_threads>;

  Bootstrap bootstrap;
  Index first_tree, first_row, words;
  std::uint32_t* drawn;

  KOKKOS_FUNCTION void operator()(Workers& team) const {
    Index const parts = bootstrap.parts<E>(), tree = team.item() / parts;
    std::uint32_t* const own = drawn + tree * words;
    bootstrap.each_draw(team, first_tree + tree, team.item() % parts, [&](Index row) {
      Index const bit = row - first_row;
      if (bit < 0 || bit >= 32 * words) return;
      if constexpr (Workers::size > 1) {
        Kokkos::atomic_fetch_or(&own[bit / 32], 1U << bit % 32);
      } else {
        own[bit / 32] |= 1U << bit % 32;
      }
    });
  }
};

/// Copies one column of the table into `copy`, shuffled by the key `order` if there is one.
template <class E>
void place_column(E const& exec, ArrayRef const& table, Features const& copy, Index column,
                  std::optional<std::uint64_t> const& order) {
  bool const shuffles = order.has_value();
  std::uint64_t const key = order.value_or(0);
  for_each(
      exec, "kernos::forest::shuffle", copy.rows, KOKKOS_LAMBDA(Index row) {
        Index const from =
            shuffles ? shuffled(key, static_cast<int>(row), static_cast<int>(copy.rows)) : row;
        void* const to = const_cast<void*>(copy.address(row, column));
        if (copy.is_float) {
          *static_cast<float*>(to) = element<float>(table, from, column);
        } else {
          *static_cast<double*>(to) = element<double>(table, from, column);
        }
      });
}

std::vector<bool> tested_features(Forest const& forest) {
  std::vector<bool> tested(forest.n_features);
  for (auto const& tree : forest.trees) {
    for (int const feature : tree.feature) {
      if (feature >= 0) tested[feature] = true;
    }
  }
  return tested;
}

}  // namespace

template <class E>
void mark_drawn(E const& exec, Bootstrap const& bootstrap, Index first_tree, Index trees,
                Index first_row, Index words, std::uint32_t* drawn) {
  fill(exec, drawn, trees * words);
  for_each_team<MarkDrawn<E>::Workers::size>(
      exec, "kernos::forest::mark_drawn", trees * bootstrap.parts<E>(), 0,
      MarkDrawn<E>{bootstrap, first_tree, first_row, words, drawn});
}

template <class E>
std::vector<std::int32_t> drawn_rows(E const& exec, TrainingArrays const& data,
                                     ForestOptions const& options) {
  char const* const call = "kernos::forest::drawn_rows";
  check_options(options);
  check_shapes(call, data);
  Workspace workspace(Lifetime::call);
  Bootstrap const bootstrap = prepare_training(exec, workspace, call, data, options).bootstrap;
  Index const first = options.first_tree;
  auto const rows =
      allocate<std::int32_t>(exec, call, (options.n_estimators - first) * bootstrap.draws);
  for_each(
      exec, call, length(rows), KOKKOS_LAMBDA(Index i) {
        Index const draw = i % bootstrap.draws;
        auto const bits = bootstrap_bits(bootstrap.seed, first + i / bootstrap.draws, draw / 2);
        rows(i) = static_cast<std::int32_t>(bootstrap.row_of(draw % 2 == 0 ? bits.low : bits.high));
      });
  return to_host(exec, rows);
}

}  // namespace forest

template <class E>
OutOfBag out_of_bag(E const& exec, Forest const& forest, TrainingArrays const& data,
                    ForestOptions const& options, OutOfBagExtras const& extras) {
  using namespace forest;
  char const* const call = "kernos::out_of_bag";
  Region const region(call);
  check_options(options);
  require<OptionError>(options.bootstrap, call, ": out-of-bag scores need the bootstrap");
  require<OptionError>(
      options.task == forest.task && options.seed == forest.seed, call,
      ": the task or the seed is not the forest's; expected the options of the fit");
  require<OptionError>(!extras.probability || forest.task == ForestTask::classification, call,
                       ": a regression forest has no probabilities");
  check_table(call, forest, data);
  Index const rows = data.table.extent[0], trees = std::ssize(forest.trees),
              outputs = forest.n_outputs;
  auto const layout = lay_out_forest(exec, forest);
  Workspace workspace(Lifetime::call);
  Training const training = prepare_training(exec, workspace, call, data, options);

  // Each batch of rows repeats all the draws, so it takes what the workspace allows.
  Index const per_word = 4 * trees + 32 * (8 * layout.outputs + 4);
  Index const allowed = workspace_allowed<E>(call, options, per_word);
  Index const words = clamp<Index>(allowed / per_word, 1, ceil_div(rows, 32));
  auto* const drawn = workspace.take<std::uint32_t>(exec, "kernos::forest::drawn", trees * words);
  auto* const predicted = workspace.take<double>(exec, "kernos::forest::predicted", rows * outputs);
  OutOfBag result{0, 0, std::vector<double>(rows * outputs)};
  result.probability.resize(extras.probability ? rows * layout.outputs : 0);
  for (Index first = 0; first < rows; first += 32 * words) {
    mark_drawn(exec, training.bootstrap, forest.first_tree, trees, first, words, drawn);
    predict_rows(exec, workspace, layout,
                 training.features.some_rows(first, min(32 * words, rows - first)),
                 predicted + first * outputs, drawn, words,
                 extras.probability ? result.probability.data() + first * layout.outputs : nullptr);
  }
  download(exec, predicted, rows * outputs, result.prediction.data());
  result.rows_left_out =
      std::ranges::count_if(result.prediction, [](double x) { return is_nan(x); }) / outputs;
  if (extras.importance)
    result.importance = out_of_bag_importance(exec, workspace, layout, training, forest.first_tree);
  result.score = score_of(exec, workspace, forest, predicted,
                          finite_targets(exec, workspace, call, data.targets), rows,
                          shrink_for(training.largest_target));
  return result;
}

template <class E>
PermutationImportance permutation_importance(E const& exec, Forest const& forest,
                                             TrainingArrays const& data,
                                             PermutationOptions const& options) {
  using namespace forest;
  char const* const call = "kernos::permutation_importance";
  Region const region(call);
  check_ranges(call, options);
  require<DataError>(!data.table.is_sparse(), call, ": the table is sparse; expected a dense one");
  check_table(call, forest, data);
  Index const rows = data.table.extent[0], columns = forest.n_features;
  auto const layout = lay_out_forest(exec, forest);
  Workspace workspace(Lifetime::call);
  double const* const targets = finite_targets(exec, workspace, call, data.targets);
  double const shrink = shrink_for(largest_of(exec, targets, {rows}, forest.n_outputs));
  Features const table = copy_of_table(exec, workspace, data.table);
  auto* const predicted =
      workspace.take<double>(exec, "kernos::forest::predicted", rows * forest.n_outputs);
  auto const score = [&] {
    predict_rows(exec, workspace, layout, table, predicted);
    return score_of(exec, workspace, forest, predicted, targets, rows, shrink);
  };

  PermutationImportance result{score(), std::vector<double>(columns), std::vector<double>(columns)};
  auto const tested = tested_features(forest);
  std::vector<double> falls(options.n_repeats);
  for (Index column = 0; column < columns; ++column) {
    if (!tested[column]) continue;  // shuffling it changes nothing
    double sum = 0, squares = 0;
    for (int repeat = 0; repeat < options.n_repeats; ++repeat) {
      place_column(exec, data.table, table, column, philox(options.seed, repeat, ~column).low);
      sum += falls[repeat] = result.score - score();
    }
    place_column(exec, data.table, table, column, {});
    result.mean[column] = sum / options.n_repeats;
    for (double const fall : falls) squares += square(fall - result.mean[column]);
    result.deviation[column] = std::sqrt(squares / options.n_repeats);
    if (options.progress) options.progress(column + 1);
  }
  fence(exec, call);
  return result;
}

#define KERNOS_INSTANTIATE(E)                                                                      \
  template OutOfBag out_of_bag(E const&, Forest const&, TrainingArrays const&,                     \
                               ForestOptions const&, OutOfBagExtras const&);                       \
  template std::vector<std::int32_t> forest::drawn_rows(E const&, TrainingArrays const&,           \
                                                        ForestOptions const&);                     \
  template void forest::mark_drawn(E const&, forest::Bootstrap const&, Index, Index, Index, Index, \
                                   std::uint32_t*);                                                \
  template PermutationImportance permutation_importance(                                           \
      E const&, Forest const&, TrainingArrays const&, PermutationOptions const&);
KERNOS_FOR_EACH_SPACE(KERNOS_INSTANTIATE)

}  // namespace kernos::detail
