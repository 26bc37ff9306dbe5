#pragma once

#include "forest/levels.hpp"
#include "forest/narrowing.hpp"
#include "forest/options.hpp"
#include "forest/scheduling.hpp"
#include "forest/tree_lists.hpp"
#include "runtime/backend.hpp"

namespace kernos::runtime {

using detail::each_list;
using detail::ForestOutputs;
using detail::lists_in_format_1;
using detail::lists_of_tree;
using detail::NumberedTrees;
using detail::TableRef;
using detail::TrainingArrays;
using detail::forest::check_options;
using detail::forest::class_weight_of;
using detail::forest::LevelIndex;
using detail::forest::levels_of;
using detail::forest::RankGroup;
using detail::forest::require_float32_suffices;
using detail::forest::with_defaults;

/// As kernos::fit_forest. Of several ranks, only rank 0 gets the trees.
Forest fit_forest(Backend const& backend, TrainingArrays const& data, ForestOptions const& options,
                  RankGroup const& rank_group);
/// As kernos::mpi::fit_forest.
Forest fit_on_ranks(Backend const& backend, detail::Ranks& ranks, TrainingArrays const& data,
                    ForestOptions const& options);
OutOfBag out_of_bag(Backend const& backend, Forest const& forest, TrainingArrays const& data,
                    ForestOptions const& options, OutOfBagExtras const& extras);
/// The rows that each tree of such a fit draws: [tree, draw].
std::vector<std::int32_t> drawn_rows(Backend const& backend, TrainingArrays const& data,
                                     ForestOptions const& options);
PermutationImportance permutation_importance(Backend const& backend, Forest const& forest,
                                             TrainingArrays const& data,
                                             PermutationOptions const& options);

/// As kernos::ForestPredictor.
class Predictor {
 public:
  virtual ~Predictor() = default;
  virtual void predict(TableRef const& table, ForestOutputs const& outputs) const = 0;
  virtual void predict_quantiles(TableRef const& table, std::vector<double> const& quantiles,
                                 ArrayRef const& result) const = 0;
};

std::unique_ptr<Predictor> make_predictor(Backend const& backend, Forest const& forest);

/// A forest that is laid out for each back end when it first predicts there.
class Model {
 public:
  explicit Model(Forest grown = {}) : forest(std::move(grown)), predictors_(backends().size()) {}

  Predictor const& on(Backend const& backend) {
    auto& predictor = predictors_.at(backend.index);
    if (!predictor) predictor = make_predictor(backend, forest);
    return *predictor;
  }

  Forest forest;

 private:
  std::vector<std::shared_ptr<Predictor>> predictors_;
};

}  // namespace kernos::runtime
